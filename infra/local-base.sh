#!/usr/bin/env bash
# Make a base image for the Dockerfile where no image registry can be reached. Needs root.
# It has this machine's Python 3.14, and trusts the certificates that this machine trusts.
set -euo pipefail
image=${1:?usage: local-base.sh IMAGE}

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
python=$(realpath "$(python3.14 -c 'import sys; print(sys.base_prefix)')")
libraries=libbz2-1.0,libexpat1,libffi8,liblzma5,libreadline8,libsqlite3-0,libssl3,libuuid1,libzstd1
debootstrap --variant=minbase --include="ca-certificates,$libraries" bookworm "$root" >&2
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
cp -a "$python/." "$root/usr/local/"
chroot "$root" ldconfig
rm -f "$root"/var/cache/apt/archives/*.deb

container=$(buildah from scratch)
buildah add --quiet "$container" "$root" /
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
buildah commit --quiet --rm "$container" "$image"
