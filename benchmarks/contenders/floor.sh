# All hosts and products at once, each started as soon as it is unpacked. Takes the hosts.
set -eu
on() { ssh $SSH_OPTIONS -o ControlMaster=auto -o ControlPath=%h.ssh -o ControlPersist=2 -l root "$@"; }

unpack() {
    read -r home archive < "$1/$2"
    on "$1" "mkdir -p $home && tar -xz --strip-components=1 --no-same-owner -C $home" < "$archive"
}

node() {
    on "$1" useradd --system provision
    unpack "$1" java
    for product in $(cd "$1"; dirname ./*/archive); do
        {
            unpack "$1" "$product/archive"
            on "$1" "tar -x -C / && sh /tmp/start-${product#./}" < "$1/$product/settings.tar"
        } &
    done
    wait
    on "$1" python3 /opt/health/healthy.py 300
}

for host; do node "$host" & done
wait
