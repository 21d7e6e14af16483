#!/usr/bin/env bash
# Make a base image for the Dockerfile where no image registry can be reached. Needs root.
# It trusts the certificates that this machine trusts.
set -euo pipefail
image=${1:?usage: local-base.sh IMAGE}

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase --include=python3-venv,ca-certificates bookworm "$root" >&2
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
rm -f "$root"/var/cache/apt/archives/*.deb

container=$(buildah from scratch)
buildah add --quiet "$container" "$root" /
buildah config --env PATH=/usr/sbin:/usr/bin --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
buildah commit --quiet --rm "$container" "$image"
