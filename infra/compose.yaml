# A team's MLflow, with PostgreSQL and S3. It listens on loopback only, and has no default password:
#   infra/new-secrets.sh infra/.env
#   docker compose -f infra/compose.yaml up --detach --build
name: headpose

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run infra/new-secrets.sh infra/.env}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run infra/new-secrets.sh infra/.env}

services:
  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?run infra/new-secrets.sh infra/.env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 24

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only S3's HTTP port asks for a key. All of SeaweedFS stays on its own loopback, and s3-forward opens that port.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -s3
      - -s3.port=8334
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8334/healthz"]
      interval: 5s
      retries: 24

  s3-forward:
    image: alpine/socat:1.8.0.3
    restart: unless-stopped
    network_mode: service:s3
    command: ["TCP-LISTEN:8333,bind=0.0.0.0,backlog=1024,fork,nodelay,reuseaddr", "TCP:127.0.0.1:8334,nodelay"]

  mlflow:
    build: {context: .., dockerfile: infra/Dockerfile, target: mlflow}
    restart: unless-stopped
    command: [--host=0.0.0.0, --workers=2]
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
      MLFLOW_ARTIFACTS_DESTINATION: s3://headpose/mlflow
      MLFLOW_AUTH_ADMIN_USERNAME: ${MLFLOW_TRACKING_USERNAME:?run infra/new-secrets.sh infra/.env}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?run infra/new-secrets.sh infra/.env}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?run infra/new-secrets.sh infra/.env}
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow@postgres/mlflow
      MLFLOW_SERVER_ALLOWED_HOSTS: localhost:*,127.0.0.1:*,mlflow:5000
      PGPASSWORD: *password  # not in the URI, which is logged
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
      s3-forward: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      start_period: 2m

volumes:
  postgres:
  s3:
