#!/usr/bin/env bash
# Builds the images, starts a cluster with a node, runs the tests there, and removes the cluster. Arguments go to vitest.
# KUBE_DEPUTY_NODE is "emulated", the default, or "kind". Each has a script that takes a work folder and a verb:
#   prepare                      installs what it needs
#   build CONTEXT NAME [FLAG...] builds an image
#   up, down                     start and remove the cluster
#   load NAME...                 puts images on the node
#   run COMMAND...               runs a command that can reach the node, with KUBE_DEPUTY_THROWAWAY_KUBECONFIG set
# Any other new cluster will do if it has the images of build-images.sh: set that variable, and KUBE_DEPUTY_SCAFFOLD to the
# project that it wrote, and run `npx vitest run --project node`. The emulated node's builds stay in ~/.cache/kube-deputy/node.
set -euo pipefail
cd "$(dirname "$0")/../.."
script=test/node/${KUBE_DEPUTY_NODE:-emulated}/cluster.sh
[ -x "$script" ] || { echo 'KUBE_DEPUTY_NODE must be "emulated" or "kind".' >&2; exit 2; }
work=$(mktemp -d -t deputy-node-XXXXXX)

cluster() { "$script" "$work" "$@"; }
step() {
  echo "== $1 (at ${SECONDS}s)"
  cluster "$@"
}
finish() {
  local status=$?
  cluster down
  wait
  if [ $status = 0 ]; then rm -rf "$work"; else echo "The logs are in $work." >&2; fi
}
trap finish EXIT

step prepare
# These are installed now, because the tests may have no way out to the network.
programs=$(.ci/programs)
npx tsx -e 'import("./src/testing/index.ts").then((testing) => testing.ensureHelm())'
test/node/build-images.sh "$script" "$work" >"$work/images" &
building=$!
step up
wait $building
mapfile -t images <"$work/images"
step load "${images[@]}"
PATH=$programs KUBE_DEPUTY_SCAFFOLD=$work/bundler step run npx vitest run --project node --reporter verbose "$@"
echo "== passed in ${SECONDS}s"
