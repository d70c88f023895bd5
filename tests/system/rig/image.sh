#!/bin/sh
# Usage: image.sh DIRECTORY. Makes the root file system that all test hosts share, for this Debian release.
set -eu
root=$1
# shellcheck source=/dev/null
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
packages=$(sed 's/#.*//' "${0%/*}/packages" | xargs)

mmdebstrap --quiet --mode=root --variant=apt --dpkgopt=force-unsafe-io --include="$packages" "$suite" "$root"

# Both buses are installed; dbus-daemon runs unless a test asks for the other.
systemctl --quiet --root="$root" disable dbus-broker.service nginx.service
# Most of the time of a boot would go to these.
systemctl --quiet --root="$root" mask getty.target console-getty.service ldconfig.service \
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
    fstrim.timer systemd-journal-catalog-update.service systemd-update-utmp.service \
    systemd-update-utmp-runlevel.service systemd-update-done.service systemd-sysusers.service \
    systemd-remount-fs.service systemd-sysctl.service dev-hugepages.mount sys-fs-fuse-connections.mount
# logind still starts on demand.
rm "$root/lib/systemd/system/multi-user.target.wants/systemd-logind.service"
rm -f "$root/etc/resolv.conf"

mkdir "$root/etc/systemd/journald.conf.d"
printf '[Journal]\nStorage=persistent\nRateLimitBurst=0\n' >"$root/etc/systemd/journald.conf.d/test.conf"

chroot "$root" useradd --create-home --shell /bin/bash --uid 1000 alice
chroot "$root" useradd --create-home --shell /bin/bash --uid 1001 bob
