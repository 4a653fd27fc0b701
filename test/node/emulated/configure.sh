#!/usr/bin/env bash
# Writes a new cluster's keys, settings and disk to the current folder.
set -euo pipefail
. "$(dirname "$0")/common.sh"

new_key=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2)

# certificate NAME SUBJECT [ADDRESSES]
certificate() {
  "${new_key[@]}" -CA ca.crt -CAkey ca.key -subj "$2" -addext basicConstraints=CA:FALSE \
    ${3:+-addext "subjectAltName=$3"} -keyout "$1.key" -out "$1.crt" 2>/dev/null
}

# kubeconfig NAME SUBJECT
kubeconfig() {
  certificate "$1" "$2"
  cat >"$1.kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: local
clusters: [{name: local, cluster: {server: "https://$HOST:6443", certificate-authority-data: $(base64 -w0 ca.crt)}}]
users: [{name: $1, user: {client-certificate-data: $(base64 -w0 "$1.crt"), client-key-data: $(base64 -w0 "$1.key")}}]
contexts: [{name: local, context: {cluster: local, user: $1}}]
YAML
}

"${new_key[@]}" -subj /CN=ca -keyout ca.key -out ca.crt 2>/dev/null
openssl genrsa -out accounts.key 2048 2>/dev/null
certificate apiserver /CN=apiserver "IP:$HOST,IP:10.96.0.1,DNS:kubernetes.default.svc"
certificate serving /CN=node "IP:$GUEST"
kubeconfig admin /O=system:masters/CN=admin
kubeconfig kubelet /O=system:nodes/CN=system:node:node
kubeconfig proxy /CN=system:kube-proxy
kubeconfig controllers /CN=system:kube-controller-manager
kubeconfig scheduler /CN=system:kube-scheduler
ssh-keygen -q -t ed25519 -N '' -f ssh
printf 'HOST=%s\nGUEST=%s\nPODS=%s\n' $HOST $GUEST $PODS >env

cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /etc/node/ca.crt}}
tlsCertFile: /etc/node/serving.crt
tlsPrivateKeyFile: /etc/node/serving.key
cgroupDriver: cgroupfs
resolvConf: ''
runtimeRequestTimeout: 10m
nodeStatusUpdateFrequency: 1m
nodeLeaseDurationSeconds: 240
imageGCHighThresholdPercent: 100 # A collected image could not be pulled again.
YAML
cat >containerd.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }
[timeouts]
"io.containerd.timeout.shim.cleanup" = "60s"
"io.containerd.timeout.shim.load" = "60s"
"io.containerd.timeout.shim.shutdown" = "60s"
"io.containerd.timeout.task.state" = "60s"
TOML
cat >pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "$PODS"}}]}
JSON

cp --sparse=always "$guest_files/root.img" root.img
install "$here/guest-init.sh" init
{
  echo 'write init init'
  echo 'cd /etc/node'
  for file in env ca.crt serving.{crt,key} kubelet.{yaml,kubeconfig} proxy.kubeconfig containerd.toml; do echo "write $file $file"; done
  printf 'mkdir /etc/cni\nmkdir /etc/cni/net.d\ncd /etc/cni/net.d\nwrite pods.conflist pods.conflist\n'
  printf 'cd /root/.ssh\nwrite ssh.pub authorized_keys\n'
} | debugfs -w -f - root.img >debugfs.log 2>&1
