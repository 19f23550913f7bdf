# Starts sshd, and OAR's sshd where the image has one.

# sshd detaches before it listens, and writes its pid file after.
start() {
    name=$1
    shift
    /usr/sbin/sshd -E "/var/log/$name.log" -o "PidFile=/run/$name.pid" "$@"
    timeout 60 sh -c 'until [ -s "$0" ]; do sleep 0.01; done' "/run/$name.pid"
}
start sshd
[ ! -e /etc/oar/sshd_config ] || start oar-sshd -f /etc/oar/sshd_config
