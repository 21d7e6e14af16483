# MLflow, PostgreSQL and S3, for the namespace in which the pipeline runs. The Secret `headpose` is
# not here: docs/cluster.md says how to make it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - settings.yaml
  - postgres.yaml
  - s3.yaml
  - mlflow.yaml
  - network.yaml

labels:
  - pairs: {app.kubernetes.io/part-of: headpose}
    includeSelectors: true
  # Pipeline pods have no Istio sidecar, so a profile's mesh policy would turn them away from one.
  - pairs: {sidecar.istio.io/inject: "false"}
    includeTemplates: true

images:
  - name: headpose-mlflow
    newName: headpose-mlflow  # where you pushed the Dockerfile's `mlflow` target
    newTag: latest
