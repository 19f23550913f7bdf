# Reports on a node, and records what the modules add to the environment.
# Arguments: PREFIX SECONDS_FOR_THE_KEEPER SHARED_FOLDER INTERFACE MODULES [VARIABLE...]
patience=$2 shared=$3 interface=$4 modules=$5
shift 5

SECONDS=0
until is_alive keeper || [ $SECONDS -ge "$patience" ]; do sleep 0.1; done
! is_alive keeper || say keeper yes
! is_alive sshd || say port "$(cat "$folder/port")"
say cgroup "$(sed -nE 's,^[0-9]+:(freezer)?:(.*)/step_.*,\2,p' /proc/self/cgroup | head -n 1)"
say listening $(cat /proc/net/tcp* | sed -nE 's/^ *[0-9]+: \w+:(\w+) \w+:\w+ 0A .*/\1/p' | sort -u)
say addresses $(hostname -I 2> /dev/null)
say srun "$(command -v srun)"

# Nodes take turns in a shared folder by flock, which some file systems keep within one node.
case $(findmnt --noheadings --output FSTYPE,OPTIONS --target "$shared" 2> /dev/null | tail -n 1) in
    lustre*[\ ,]flock*) [ ! -w "$shared" ] || say shared yes ;;
    lustre* | gpfs* | beegfs* | nfs*local_lock=all* | nfs*local_lock=flock*) ;;
    *) [ ! -w "$shared" ] || say shared yes
esac

# Prints a file of PAM's rules, with the files that it includes.
rules() {
    local name
    cat "/etc/pam.d/$1"
    for name in $(sed -nE 's/^\s*(@include|account\s+(include|substack))\s+(\S+).*/\3/p' "/etc/pam.d/$1"); do
        [ "$2" -ge 5 ] || rules "$name" $(($2 + 1))
    done
}
account=$(rules sshd 0 2> /dev/null | sed -nE 's/^\s*-?account\s+//p')
has_rule() { grep -v action_no_jobs=ignore <<< "$account" | grep -qE "$1"; }
# An access list alone may admit every user. After Slurm's rule, the list is for the staff.
if has_rule '^(required|requisite)\s.*pam_slurm|^required\s+pam_deny' ||
    { has_rule pam_slurm && has_rule '^(required|requisite)\s.*pam_(access|listfile)'; }; then
    say guarded yes
fi
for name in HOME SLURM_CONF CUDA_VISIBLE_DEVICES "$@"; do
    [ -z "${!name}" ] || say "\$$name" "${!name}"
done

for place in "$SLURM_TMPDIR" "$LOCAL_SCRATCH" "$LSCRATCH" "$L_SCRATCH" "$TMPDIR" \
    /localscratch /local/scratch /scratch/local /local "/scratch/$USER" /scratch /tmp /var/tmp; do
    [ -d "$place" ] && [ -w "$place" ] || continue
    case $(stat -f -c %T "$place") in
        ext* | xfs | btrfs | zfs | f2fs | overlay*) say scratch "$place" && break
    esac
done

if [ "$interface" ]; then
    PATH=$PATH:/usr/sbin:/sbin
    address=$(ip -o -4 address show dev "$interface" 2> /dev/null | sed -nE '1s,.* inet ([0-9.]+).*,\1,p')
    [ "$address" ] || fail "it has no IPv4 address on $interface, but on" \
        $(ip -o -4 address show scope global | cut -d ' ' -f 2 | uniq)
    say address "$address"
fi

# In a fresh login, as a module that the user's own shell has loaded would change nothing.
load='
declare -A before
for name in $(compgen -e); do before[$name]=${!name}; done
for each; do module load "$each" >&2 || exit; done
for name in $(compgen -e); do
    case $name in _* | LMOD_* | MODULE* | LOADEDMODULES) continue; esac
    [ "${before[$name]}" = "${!name}" ] && continue
    printf "export %s='\''%s'\''\n" "$name" "$(printf %s "${!name}" | sed "s/'\''/&\"&\"&/g")"
done >&3'
: > "$folder/environment.new"
if [ "$modules" ]; then
    said=$(env -i HOME="$HOME" USER="$USER" PATH=/usr/bin:/bin \
        bash -lc "$load" bash $modules 3> "$folder/environment.new" 2>&1) ||
        fail "cannot load the modules $modules: ${said:0:400}"
    printf '#!/bin/sh\n. %s\nexec python3 "$@"\n' "$folder/environment.sh" > "$folder/python3.new"
    chmod +x "$folder/python3.new"
    mv "$folder/python3.new" "$folder/python3"
fi
mv "$folder/environment.new" "$folder/environment.sh"
say done yes
