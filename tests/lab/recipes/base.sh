# Turns the unpacked essential packages into a Debian with sshd, for an image with no parent.
suite=$1
export DEBIAN_FRONTEND=noninteractive

cat > /etc/dpkg/dpkg.cfg.d/lab <<END
force-unsafe-io
path-exclude=/usr/share/doc/*
path-exclude=/usr/share/info/*
path-exclude=/usr/share/locale/*/*
path-exclude=/usr/share/man/*/*
END
cat > /etc/apt/apt.conf.d/lab <<END
APT::Install-Recommends "false";
Acquire::Languages "none";
END
echo "deb http://mirror.lab.test/debian $suite main" > /etc/apt/sources.list
# No service manager runs here, so a package must not start its daemon.
printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d

# The other packages' scripts take awk, the system accounts and the base folders for granted.
ln -s mawk /usr/bin/awk
touch /var/lib/dpkg/status
for package in base-passwd base-files; do
    dpkg --force-depends --install /essential/"$package"_*.deb
done
rm /usr/bin/awk
dpkg --force-depends --install /essential/mawk_*.deb
dpkg --force-depends --skip-same-version --unpack /essential/*.deb
dpkg --configure --pending
rm -r /essential

apt-get update --error-on=any
apt-get install --yes ca-certificates e2fsprogs iproute2 netbase openssh-server procps
# Every deployment makes a host key, and this kind is the quickest to make.
echo "HostKey /etc/ssh/ssh_host_ed25519_key" > /etc/ssh/sshd_config.d/host-key.conf
