#!/usr/bin/env bash
# build-images.sh CLUSTER_SCRIPT WORK: builds what the tests run, and prints the images' names. They are those in images.ts.
set -euo pipefail
cluster=$(realpath "$1") work=$(realpath -m "$2")
cd "$(dirname "$0")/../.."

# build CONTEXT NAME [FLAG...]
build() {
  echo "Building $2 (at ${SECONDS}s)" >&2
  "$cluster" "$work" build "$@" >"$work/build.log" 2>&1 || { cat "$work/build.log" >&2; return 1; }
  echo "$2"
}

rm -rf "$work/previous" "$work/bundler"
mkdir -p "$work/previous"
git archive "$(<test/node/previous-release)" | tar -x -C "$work/previous"
version=$(node -p 'require("./package.json").version')
previous=$(cd "$work/previous" && node -p 'require("./package.json").version')

build . "localhost/kube-deputy:$version"
build . "localhost/kube-deputy:$version-packages" --target packages
build "$work/previous" "localhost/kube-deputy-previous:$previous"
build "$work/previous" "localhost/kube-deputy-previous:$previous-packages" --target packages
build test/node/sources localhost/sources:1

{
  npm run --silent build
  node dist/cli/main.js init "$work/bundler" --webhook
  npm install --prefix "$work/bundler" --no-audit --no-fund --prefer-offline
} >&2
build "$work/bundler" localhost/bundler:1
