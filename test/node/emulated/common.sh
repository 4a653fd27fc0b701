# Sourced by the other scripts here.
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kube-deputy/node
kubernetes_version=${KUBE_DEPUTY_KUBERNETES:-1.34}
kubernetes=$cache/kubernetes-$kubernetes_version/bin
emulator=$cache/emulator
guest_files=$cache/guest-$kubernetes_version

# debian FOLDER [FLAG...]: a root file system of the Dockerfile's Debian, from the mirror that this machine's apt uses.
debian() {
  local target=$1 mirror
  shift
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  mmdebstrap --mode=root --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' "$@" \
    trixie "$target" "$mirror"
}

builder() { buildah --root "$cache/storage" --runroot "$cache/storage-run" --storage-driver overlay "$@"; }

# These exist only in the cluster's own network namespace.
HOST=192.168.77.1 GUEST=192.168.77.2 PODS=10.244.0.0/24
