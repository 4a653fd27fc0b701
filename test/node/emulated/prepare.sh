#!/usr/bin/env bash
# Installs and builds what the emulated node needs, unless the cache has it. Needs Debian, root, Go and micromamba.
set -euo pipefail
. "$(dirname "$0")/common.sh"
[ "$(id -u)" = 0 ] || { echo 'The emulated node needs root, for its network namespace and to build its disk.' >&2; exit 1; }
mkdir -p "$cache"

# None of these starts a service.
packages=(mmdebstrap debian-archive-keyring buildah e2fsprogs iproute2 jq openssh-client openssl gcc libc6-dev)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -q
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${packages[@]}"
fi
[ -x "$kubernetes/kubelet" ] || micromamba create --quiet --yes --prefix "${kubernetes%/bin}" --override-channels \
  --channel conda-forge etcd kubernetes-{server,node,client}="$kubernetes_version"

# once SCRIPT STAMP: runs it again only when it has changed.
once() {
  cmp -s "$here/$1" "$2" && return
  "$here/$1"
  cp "$here/$1" "$2"
}
once build-bases.sh "$cache/bases.stamp"
once build-emulator.sh "$emulator/stamp"
once build-guest.sh "$guest_files/stamp"
