#!/usr/bin/env bash
# Write random credentials to a new file that only you can read.
set -euo pipefail -o noclobber
umask 077
file=${1:?usage: new-secrets.sh FILE}

for name in POSTGRES_PASSWORD AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; do
    echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done >"$file"
