# A minimal Debian with systemd and sshd, and neither Python nor Java.
export DEBIAN_FRONTEND=noninteractive

apt-get install --yes dbus systemd systemd-sysv

# The kernel, its devices and its clock are the host's. Some of these come with later packages.
systemctl mask \
    systemd-udevd.service systemd-udev-trigger.service kmod-static-nodes.service \
    systemd-modules-load.service modprobe@.service systemd-sysctl.service \
    systemd-binfmt.service binfmt-support.service \
    proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount \
    sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
    sys-fs-fuse-connections.mount dev-hugepages.mount \
    systemd-timesyncd.service systemd-random-seed.service systemd-pstore.service \
    systemd-journald-audit.socket systemd-remount-fs.service fstrim.timer \
    e2scrub_all.timer e2scrub_reap.service \
    console-getty.service getty-static.service getty@.service
mkdir -p /etc/systemd/system-generators /etc/systemd/journald.conf.d
ln -s /dev/null /etc/systemd/system-generators/systemd-ssh-generator
printf '[Journal]\nReadKMsg=no\nAudit=\n' > /etc/systemd/journald.conf.d/lab.conf

# As on a testbed, /tmp is on the disk, and apt runs only when asked to.
systemctl mask tmp.mount apt-daily.timer apt-daily-upgrade.timer

# Each node makes its own id, and packages start their daemons.
: > /etc/machine-id
rm -f /var/lib/dbus/machine-id /usr/sbin/policy-rc.d
