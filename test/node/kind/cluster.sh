#!/usr/bin/env bash
# A kind cluster of its own, on a Linux machine with Docker. It has the verbs that ../run.sh lists.
set -euo pipefail
work=$(realpath -m "$1") verb=$2
shift 2
name=deputy-$(cksum <<<"$work" | cut -d' ' -f1)
export KUBECONFIG=$work/kubeconfig

prepare() {
  for program in docker kind kubectl; do command -v $program >/dev/null || { echo "Install $program." >&2; exit 1; }; done
}
build() { docker build --tag "$2" "${@:3}" "$1"; }
up() { kind create cluster --name "$name" --wait 5m; }
load() { kind load docker-image --name "$name" "$@"; }
run() { KUBE_DEPUTY_THROWAWAY_KUBECONFIG=$KUBECONFIG "$@"; }
down() { [ ! -e "$KUBECONFIG" ] || kind delete cluster --name "$name"; }

case $verb in
  prepare | build | up | load | run | down) "$verb" "$@" ;;
  *) echo "Unknown verb: $verb" >&2; exit 2 ;;
esac
