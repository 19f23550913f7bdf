# The end of init.sh on an image with systemd. Runs in the machine's new cgroup namespace.
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# The journal tells boots apart by this id, which would be the host's.
cat /proc/sys/kernel/random/uuid > /run/boot_id
mount --bind -o ro /run/boot_id /proc/sys/kernel/random/boot_id
# systemd needs this, and leaves it to whoever starts a container. No mount has a peer outside.
mount --make-rshared /
# Told that it is in a container, systemd leaves the kernel alone.
exec env container=lab /sbin/init
