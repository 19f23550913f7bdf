# What a node runs until it is deployed. Its users have no root, so it comes with a JDK.
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
apt-get install --yes openjdk-17-jdk-headless

# A job's prologue links its owner's keys here; nobody else gets in.
cat > /etc/ssh/sshd_config.d/job-owner.conf <<END
PermitRootLogin no
AuthorizedKeysFile /run/job-keys/%u
END
