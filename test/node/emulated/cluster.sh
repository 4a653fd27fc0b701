#!/usr/bin/env bash
# A control plane, and one node under QEMU's software emulation, in a network namespace that has no way out.
# It has the verbs that ../run.sh lists, and one more: `guest COMMAND` runs a shell command on the node.
set -euo pipefail
. "$(dirname "$0")/common.sh"
state=$(realpath -m "$1")/cluster verb=$2
shift 2
netns=deputy-node-$(cksum <<<"$state" | cut -d' ' -f1)

prepare() { "$here/prepare.sh"; }

# The Dockerfile is built as it is, on stand-ins for its base images. What npm and Go need in order to reach this machine's
# registries is mounted, and stays out of the image.
build() {
  local context=$1 name=$2 base=stand-in-node
  shift 2
  if grep -q 'NODE_IMAGE=.*alpine' "$context/Dockerfile"; then base=stand-in-alpine; fi
  printf 'registry=%s\ncafile=/run/authorities.pem\n' "$(npm config get registry)" >"$cache/npmrc"
  mkdir -p "$cache/npm" "$(go env GOMODCACHE)" "$(go env GOCACHE)"
  builder build --isolation chroot --pull-never --layers --format docker \
    --volume "$cache/npmrc:/root/.npmrc:ro" --volume "$cache/npm:/root/.npm" \
    --volume "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}:/run/authorities.pem:ro" \
    --volume "$(go env GOMODCACHE):/go/pkg/mod" --volume "$(go env GOCACHE):/root/.cache/go-build" \
    --build-arg "NODE_IMAGE=localhost/$base" --build-arg GO_IMAGE=localhost/stand-in-go \
    --tag "$name" "$@" "$context"
}

run() {
  PATH=$kubernetes:$PATH KUBE_DEPUTY_THROWAWAY_KUBECONFIG=$state/admin.kubeconfig KUBE_DEPUTY_SLOW_NODE=1 \
    ip netns exec "$netns" "$@"
}

guest() {
  run ssh -q -F none -i "$state/ssh" -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
    -c chacha20-poly1305@openssh.com "root@$GUEST" "PATH=/usr/local/bin:/usr/sbin:/usr/bin; $*"
}

# An emulated containerd imports 1 MB a second. So it gets an image's real configuration, with a one-file stub for each
# layer, and tar then fills each stub's snapshot with the real layer, which it reads over plain TCP.
load() {
  local name image=$state/image stubs=$state/stubs layers layer ids
  for name; do
    rm -rf "$image" "$stubs"
    mkdir "$stubs"
    builder push -q --disable-compression "$name" "dir:$image"
    layers=$(jq -r '.layers[].digest | ltrimstr("sha256:")' "$image/manifest.json") ids=
    for layer in $layers; do
      : >"$stubs/.stub-$layer"
      tar -cf "$stubs/$layer.tar" -C "$stubs" --mtime @0 ".stub-$layer"
      ids+=" sha256:$(sha256sum <"$stubs/$layer.tar" | cut -c-64)"
    done
    jq '.rootfs.diff_ids = $ARGS.positional' "$image/$(jq -r '.config.digest | ltrimstr("sha256:")' "$image/manifest.json")" \
      --args $ids >"$stubs/config.json"
    jq -n --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: [$ARGS.positional[] + ".tar"]}]' \
      --args $layers >"$stubs/manifest.json"
    (cd "$stubs" && tar -c ./*) | guest 'ctr -n k8s.io images import - >/dev/null'
    guest "for marker in /var/lib/containerd/*overlayfs/snapshots/*/fs/.stub-*; do [ ! -e \$marker ] || echo \$marker; done" |
      while read -r marker; do fill "$marker" "$image/${marker##*-}" </dev/null; done
    echo "Loaded $name."
  done
  rm -rf "$image" "$stubs"
}

# fill MARKER LAYER
fill() {
  guest "set -eo pipefail; cd ${1%/*}
    until { exec 3</dev/tcp/$HOST/5001; } 2>/dev/null; do sleep 1; done
    tar -xp --numeric-owner -b 2048 -B <&3
    find . -name '.wh.*' | while read -r gone; do rm \"\$gone\"; [[ \$gone == *..opq ]] || mknod \"\${gone/.wh./}\" c 0 0; done
    rm $1" &
  run timeout 1800 node -e "const server = net.createServer((socket) => {
    server.close(); stream.pipeline(fs.createReadStream(process.argv[1]), socket.resume(), () => {}) }).listen(5001, '$HOST')" "$2"
  wait $!
}

start() {
  PATH=$kubernetes:$PATH setsid ip netns exec "$netns" "$@" >"${name:-$1}.log" 2>&1 </dev/null &
  echo $! >"${name:-$1}.pid"
}

# await SECONDS COMMAND...
await() {
  local end=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || { echo "Timed out: $*. The logs are in $state." >&2; return 1; }
    sleep 2
  done
}

up() {
  ip netns add "$netns"
  rm -rf "$state"
  install -d -m 700 "$state"
  cd "$state"
  "$here/configure.sh"
  ip -n "$netns" link set lo up
  run ip tuntap add tap0 mode tap
  ip -n "$netns" address add $HOST/24 dev tap0
  ip -n "$netns" link set tap0 up
  ip -n "$netns" route add $PODS via $GUEST

  start etcd --data-dir etcd-data --unsafe-no-fsync --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380
  # Aggregator routing sends the calls of webhooks straight to pods, since kube-proxy runs only on the node.
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address $HOST --advertise-address $HOST \
    --tls-cert-file apiserver.crt --tls-private-key-file apiserver.key --client-ca-file ca.crt \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --enable-aggregator-routing \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16 \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-certificate-authority ca.crt --kubelet-client-certificate admin.crt --kubelet-client-key admin.key \
    --kubelet-preferred-address-types InternalIP
  # With norandmaps, one process's translated code serves the next.
  local libraries=$emulator/usr/lib/x86_64-linux-gnu
  name=qemu start "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$emulator/usr/bin/qemu-system-x86_64" \
    -L "$emulator/usr/share/qemu" -L "$emulator/usr/share/seabios" -no-user-config \
    -accel tcg,tb-size=2048 -cpu Westmere -smp 1 -m 8192 -nodefaults -display none -no-reboot \
    -kernel "$guest_files/vmlinuz" -initrd "$guest_files/initrd.img" -serial file:console.log \
    -append 'console=ttyS0 root=/dev/vda rw init=/init net.ifnames=0 mitigations=off norandmaps tsc=reliable nowatchdog init_on_alloc=0 preempt=none psi=0 audit=0 panic=-1 quiet' \
    -drive file=root.img,format=raw,if=virtio,cache=unsafe -device virtio-rng-pci \
    -netdev tap,id=net,ifname=tap0,script=no,downscript=no -device virtio-net-pci,netdev=net,romfile=
  await 300 run kubectl --kubeconfig admin.kubeconfig get --raw /readyz
  start kube-controller-manager --kubeconfig controllers.kubeconfig --secure-port 0 --leader-elect=false \
    --use-service-account-credentials --root-ca-file ca.crt --service-account-private-key-file accounts.key \
    --node-monitor-grace-period 10m
  start kube-scheduler --kubeconfig scheduler.kubeconfig --secure-port 0 --leader-elect=false
  await 900 run kubectl --kubeconfig admin.kubeconfig wait --for=condition=Ready node/node --timeout=60s
  load localhost/pause:1
}

down() {
  local file
  for file in "$state"/*.pid; do
    [ -f "$file" ] || continue
    # Only if the number still belongs to a process in this namespace.
    if [ "$(ip netns identify "$(<"$file")" 2>/dev/null)" = "$netns" ]; then kill -9 "$(<"$file")"; fi
    rm "$file"
  done
  [ ! -e "/run/netns/$netns" ] || ip netns delete "$netns"
  rm -rf "$state/root.img" "$state/etcd-data"
}

case $verb in
  prepare | build | up | load | run | guest | down) "$verb" "$@" ;;
  *) echo "Unknown verb: $verb" >&2; exit 2 ;;
esac
