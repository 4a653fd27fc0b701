#!/usr/bin/env bash
# Unpacks QEMU 10 with its libraries. It runs Node a third faster than the QEMU 7 of Debian 12.
set -euo pipefail
. "$(dirname "$0")/common.sh"
rm -rf --one-file-system "$emulator"
debian "$emulator" --variant=extract --include=qemu-system-x86
