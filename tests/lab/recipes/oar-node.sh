# What the frontend and undeployed nodes share: the accounts, and OAR's sshd with its keys.
shift
export DEBIAN_FRONTEND=noninteractive

for account in "$@"; do
    useradd --uid "${account#*:}" --shell /bin/bash --password '*' "${account%:*}"
done

apt-get update --error-on=any
apt-get install --yes oar-node dnsmasq-base

ssh-keygen -q -t ed25519 -N '' -f /etc/oar/host_key
sed -i -e 's|^HostKey .*|HostKey /etc/oar/host_key|' -e '/^UsePrivilegeSeparation/d' \
    /etc/oar/sshd_config

mkdir -p /var/lib/oar/.ssh
cd /var/lib/oar/.ssh
ssh-keygen -q -t ed25519 -N '' -f id_ed25519
echo "environment=\"OAR_KEY=1\" $(cat id_ed25519.pub)" > authorized_keys
echo "* $(cat /etc/oar/host_key.pub)" > known_hosts
# The default key exchange costs a tenth of a second, several times a job.
echo "KexAlgorithms curve25519-sha256" > config
chown -R oar:oar .
