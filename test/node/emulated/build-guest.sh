#!/usr/bin/env bash
# Makes the node's kernel and disk: Debian with containerd, the kubelet and kube-proxy.
set -euo pipefail
. "$(dirname "$0")/common.sh"
root=$guest_files/root
rm -rf --one-file-system "$guest_files"
mkdir -p "$guest_files"

debian "$root" --variant=essential --dpkgopt=force-confold \
  --include=containerd,runc,containernetworking-plugins,iptables,iproute2,kmod,procps,mount,dropbear-bin,linux-image-cloud-amd64 \
  --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
  --essential-hook='printf "MODULES=list\nCOMPRESS=gzip\n" >"$1/etc/initramfs-tools/conf.d/small"' \
  --essential-hook='printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"'
cp "$root"/boot/vmlinuz-* "$guest_files/vmlinuz"
cp "$root"/boot/initrd.img-* "$guest_files/initrd.img"
install "$kubernetes/kubelet" "$kubernetes/kube-proxy" "$root/usr/local/bin"
# The guest must not know this machine's resolver.
: >"$root/etc/resolv.conf"
echo '127.0.0.1 localhost node' >"$root/etc/hosts"
tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
mkdir -p "$root/etc/node" "$root/etc/dropbear"
install -d -m 700 "$root/root/.ssh"
mke2fs -q -t ext4 -O ^has_journal -d "$root" "$guest_files/root.img" 20G
rm -rf --one-file-system "$root"
