#!/bin/sh
# Usage: boot.sh DIRECTORY CGROUP CGROUP2_MOUNT OVERLAY_OPTIONS SHARE. Becomes a test host.
# It runs in the host's network namespace and in a mount namespace of its own, so no mount outlives it.
set -eu
directory=$1 cgroup=$2 cgroup2=$3 overlay=$4 share=$5

echo 0 >"$cgroup/cgroup.procs"
# Show nspawn a pure cgroup2 tree even where the machine's is hybrid, and keep its runtime files out of the
# machine's /run.
mount --bind "$cgroup2" /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mount -t overlay overlay "$directory/root" -o "$overlay,upperdir=$directory/upper,workdir=$directory/work"

exec env -i PATH="$PATH" SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 SYSTEMD_NSPAWN_LOCK=0 \
    systemd-nspawn --boot --quiet --directory="$directory/root" --machine="${directory##*/}" \
    --register=no --keep-unit --network-namespace-path=/proc/self/ns/net --capability=CAP_NET_ADMIN \
    --console=read-only --link-journal=no --resolv-conf=off --timezone=off --bind="$share:/share"
