#!/usr/bin/env bash
# The steps of .github/workflows/release.yml that can be rehearsed. Each publishes only to where it is told to.
#   release.sh check TAG                          fails unless this commit is ready to be that release
#   release.sh package REGISTRY_URL [FLAG...]     logs in with NPM_TOKEN, if set; the flags go to npm publish
#   release.sh chart OCI_URL IMAGE [FLAG...]      IMAGE becomes image.repository; the flags go to helm push
set -euo pipefail
cd "$(dirname "$0")/.."
version=$(node -p 'require("./package.json").version')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "release: $1" >&2
  exit 1
}

check() {
  [ "$1" = "v$version" ] || fail "the tag is $1, but package.json has the version $version"
  grep -qxF "appVersion: $version" charts/kube-deputy/Chart.yaml || fail "the chart is not at $version: run node scripts/copy-version.js"
  grep -qxF "## $version" CHANGELOG.md || fail "CHANGELOG.md has no heading \"## $version\""
}

package() {
  local registry=${1%/}/ tag=latest
  shift
  # A prerelease must not become what a plain install gets.
  if [[ $version == *-* ]]; then tag=next; fi
  # The file names the variable, and never holds the token.
  if [ -n "${NPM_TOKEN:-}" ]; then echo "${registry#*:}:_authToken=\${NPM_TOKEN}"; fi >"$scratch/npmrc"
  npm publish --userconfig "$scratch/npmrc" --registry "$registry" --access public --tag "$tag" "$@"
}

chart() {
  local target=$1 image=$2
  shift 2
  cp -r charts/kube-deputy "$scratch"
  IMAGE=$image node -e '
    const values = require("yaml").parseDocument(fs.readFileSync(process.argv[1], "utf8"))
    values.setIn(["image", "repository"], process.env.IMAGE)
    fs.writeFileSync(process.argv[1], values.toString({ lineWidth: 0 }))' "$scratch/kube-deputy/values.yaml"
  helm package "$scratch/kube-deputy" --destination "$scratch"
  helm push "$scratch/kube-deputy-$version.tgz" "$target" "$@"
}

case ${1:-} in
  check) [ $# = 2 ] || fail 'give the tag' ;;
  package) [[ ${2:-} == http*://* ]] || fail "give the registry's URL" ;;
  chart) [[ ${2:-} == oci://?* && -n ${3:-} ]] || fail "give an oci:// URL for the chart, and the images' repository" ;;
  *) fail 'the steps are check, package and chart' ;;
esac
"$@"
