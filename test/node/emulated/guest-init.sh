#!/bin/bash
# PID 1 of the guest. configure.sh writes it and /etc/node before each boot.
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
. /etc/node/env
mount -t tmpfs tmpfs /run
mkdir -p /dev/pts /dev/shm
mountpoint -q /dev/pts || mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
modprobe -a virtio_net overlay br_netfilter veth nf_conntrack
hostname node
sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
ip link set lo up
ip address add "$GUEST/24" dev eth0
ip link set eth0 up
ip route add default via "$HOST"
dropbear -R -s

# A switch of processes empties the emulator's caches, and the daemons' own upkeep would take a third of the processor.
mount -t debugfs debugfs /sys/kernel/debug
echo 50000000 >/sys/kernel/debug/sched/base_slice_ns
export GOGC=800 GODEBUG=asyncpreemptoff=1

keep() { while :; do "$@" >>"/var/log/$1.log" 2>&1; sleep 2; done; }
keep containerd --config /etc/node/containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
keep kubelet --config /etc/node/kubelet.yaml --kubeconfig /etc/node/kubelet.kubeconfig --node-ip "$GUEST" \
  --housekeeping-interval 2m &
keep kube-proxy --kubeconfig /etc/node/proxy.kubeconfig --cluster-cidr "$PODS" --iptables-sync-period 10m --conntrack-max-per-core 0 &
# The kubelet gives all pods together a weight of 39, against 100 for each thread outside them.
(until [ -d /sys/fs/cgroup/kubepods/burstable ]; do sleep 5; done; echo 1500 >/sys/fs/cgroup/kubepods/cpu.weight) &
while :; do wait; done
