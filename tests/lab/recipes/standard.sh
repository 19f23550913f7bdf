# What a node runs until it is deployed. Its users start without root, so it comes with a JDK.
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
apt-get install --yes openjdk-17-jdk-headless sudo

# A job's prologue links its owner's keys here, and root's; nobody else gets in.
echo "AuthorizedKeysFile /run/job-keys/%u" > /etc/ssh/sshd_config.d/job-owner.conf

# The prologue also lets the owner run this one program as root.
cat > /usr/local/sbin/grant-sudo <<'END'
#!/bin/sh -eu
# sudo skips a name with a dot, so it never reads half a file.
draft=$(mktemp /etc/sudoers.d/draft.XXXXXX)
echo "$SUDO_USER ALL=(ALL:ALL) NOPASSWD: ALL" > "$draft"
mv "$draft" /etc/sudoers.d/sudo-g5k
END
cat > /usr/local/bin/sudo-g5k <<'END'
#!/bin/sh
if ! sudo -n /usr/local/sbin/grant-sudo < /dev/null 2> /dev/null; then
    echo "sudo-g5k: $(id -un) has no job that holds this whole node" >&2
    exit 1
fi
[ $# -eq 0 ] || exec sudo "$@"
END
chmod +x /usr/local/sbin/grant-sudo /usr/local/bin/sudo-g5k
