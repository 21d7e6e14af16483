#!/usr/bin/env bash
# Write random credentials to a file that only you can read. Those that it has already are kept.
set -euo pipefail
file=${1:?usage: new-secrets.sh FILE}
(umask 077 && touch "$file")
chmod 600 "$file"
[ -z "$(tail -c 1 "$file")" ] || echo >>"$file"

add() { grep -q "^$1=" "$file" || echo "$1=$2" >>"$file"; }

add MLFLOW_TRACKING_USERNAME admin
for name in MLFLOW_TRACKING_PASSWORD MLFLOW_FLASK_SERVER_SECRET_KEY POSTGRES_PASSWORD \
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; do
    add "$name" "$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done
