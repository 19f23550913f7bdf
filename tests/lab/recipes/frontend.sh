# OAR's server and commands, with a database that has no resources yet.
export DEBIAN_FRONTEND=noninteractive

apt-get update --error-on=any
apt-get install --yes oar-server oar-server-pgsql oar-user oar-user-pgsql postgresql libjson-perl
ln -sf /usr/share/zoneinfo/Europe/Paris /etc/localtime
echo Europe/Paris > /etc/timezone

configure() {
    sed -i "/^$1=/d" /etc/oar/oar.conf
    [ $# -eq 1 ] || echo "$1=\"$2\"" >> /etc/oar/oar.conf
}
configure DB_BASE_PASSWD oar
configure DB_BASE_PASSWD_RO oar_ro
# These two would let OAR manage the host's control groups.
configure JOB_RESOURCE_MANAGER_PROPERTY_DB_FIELD
configure CPUSET_PATH
configure SCHEDULER_MIN_TIME_BETWEEN_2_CALLS 0
# The periodic check would suspect nodes that are deployed or in a VLAN.
configure FINAUD_FREQUENCY 0
configure WALLTIME_CHANGE_ENABLED yes
configure WALLTIME_MAX_INCREASE -1
configure SERVER_PROLOGUE_EXEC_FILE "/usr/local/bin/job-hook prologue"
configure SERVER_EPILOGUE_EXEC_FILE "/usr/local/bin/job-hook epilogue"

# Every OAR command connects anew, so TLS and password hashing would slow them all.
pg_conftool set ssl off
pg_conftool set fsync off
printf 'local all all trust\nhost all all 127.0.0.1/32 trust\n' \
    > "$(echo /etc/postgresql/*/main)/pg_hba.conf"

service postgresql start
oar-database --create --db-is-local -y
oarproperty -c -a host -a cluster -a switch -a vlan
oarproperty -c -a exotic -a disktype -a production -a maintenance
oarproperty -a memnode -a max_walltime -a core_count -a eth_rate
# Rule 16 refuses job types that real sites accept, such as exotic.
oaradmissionrules -m 16 -N
oarnotify --add-queue production,2,oar_sched_gantt_with_timesharing
service postgresql stop
