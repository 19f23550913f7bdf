# The step that lasts as long as the job. It starts sshd on request, and cleans up at the end.
! is_alive keeper || exit 0

# Slurm without cgroups finds a step's processes by their parents, so this one adopts the orphans.
if [ -z "$2" ] && python3 -Ic 'import ctypes' 2> /dev/null; then
    exec python3 -Ic '
import ctypes, os, signal, sys
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execvp("bash", sys.argv[1:])' bash -c "$BASH_EXECUTION_STRING" "$0" "$1" adopting
fi

serve() {
    local port
    for port in $(cat "$folder/ports"); do
        echo "$port" > "$folder/port"
        "$(cat "$folder/sshd")" -D -f "$folder/sshd_config" -p "$port" -E "$folder/sshd.log"
        grep -qs 'Cannot bind' "$folder/sshd.log" || break
        mv "$folder/sshd.log" "$folder/sshd.old.log"
    done
    touch "$folder/sshd.ended"
}

# Each round hands the children's children to this process.
end_children() {
    local file line found=yes
    while [ "$found" ]; do
        found=
        for file in /proc/[0-9]*/stat; do
            read -r line 2> /dev/null < "$file" || continue
            set -- ${line##*) }
            [ "$2" != $$ ] || [ "$1" = Z ] || { kill -KILL "${line%% *}" && found=yes; }
        done
    done 2> /dev/null
}

finish() {
    trap '' TERM USR1
    end_children
    # The signal may be meant for this step alone, and the data is then still in use.
    case $(squeue --noheader --states=all --jobs="$SLURM_JOB_ID" --format=%T) in
        COMPLET* | CANCELLED | TIMEOUT | FAILED | PREEMPTED | NODE_FAIL | OUT_OF_MEMORY)
            [ ! -e "$folder/clean-up.sh" ] || sh "$folder/clean-up.sh"
            rm -rf "$folder" ;;
        RUNNING)
            # A preempted job gets one signal when its grace time begins, and another at its end.
            if squeue --noheader --jobs="$SLURM_JOB_ID" --Format=PreemptTime | grep -q '[0-9]'; then
                set_traps
                return
            fi
    esac
    exit 0
}

set_traps() {
    trap finish TERM
    trap 'serve &' USR1
}

# A job inherits the soft limits of the frontend, which are meant for logins.
ulimit -Sn hard
ulimit -Su hard
set_traps
echo $$ > "$folder/keeper.pid"
while :; do
    sleep 86400 &
    wait $!
done
