# Opens the standard environment to the account $1: by SSH, and as root through sudo-g5k.
mkdir -p /run/job-keys
ln -sf "/home/$1/.ssh/authorized_keys" "/run/job-keys/$1"
ln -sf /root/.ssh/authorized_keys /run/job-keys/root
echo "$1 ALL=(root) NOPASSWD: /usr/local/sbin/grant-sudo" > "/etc/sudoers.d/job-$1"
