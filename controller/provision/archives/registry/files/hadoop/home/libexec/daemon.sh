# Pid files and --daemon, for launcher.sh.

# Sets `pid`. The statuses are those of an init script: 0 running, 1 dead, 3 stopped.
daemon_status() {
  [[ -f $pid_file ]] || return 3
  pid=$(<"$pid_file")
  # A pid alone proves nothing: it may have gone to another process since.
  grep -qsF -- "-Dproc_$subcommand" "/proc/$pid/cmdline" || return 1
}

has_exited() {
  ! kill -0 "$pid" 2>/dev/null || grep -qs '^State:.*zombie' "/proc/$pid/status"
}

stop_daemon() {
  if daemon_status; then
    local deadline=$((SECONDS + ${HADOOP_STOP_TIMEOUT:-5}))
    kill "$pid"
    until has_exited; do
      if ((SECONDS > deadline)); then kill -9 "$pid"; fi
      sleep 0.1
    done
  fi
  rm -f "$pid_file"
}

prepare_to_start() {
  if daemon_status; then fail "$subcommand is running as process $pid. Stop it first."; fi
  mkdir -p "$HADOOP_LOG_DIR" "$HADOOP_PID_DIR" || exit 1
  build_options
}

start_in_background() {
  local log_name=hadoop-$HADOOP_IDENT_STRING-$subcommand-$HOSTNAME
  HADOOP_ROOT_LOGGER=${HADOOP_DAEMON_ROOT_LOGGER:-$HADOOP_LOGLEVEL,RFA}
  HADOOP_LOGFILE=$log_name.log
  prepare_to_start
  nohup "$java" "${options[@]}" "$class" "$@" >"$HADOOP_LOG_DIR/$log_name.out" 2>&1 </dev/null &
  echo $! >"$pid_file"
  until daemon_status; do
    if has_exited; then fail "$subcommand did not start; see $HADOOP_LOG_DIR/$log_name.out"; fi
    sleep 0.05
  done
}

control_daemon() {
  local pid pid_file=$HADOOP_PID_DIR/hadoop-$HADOOP_IDENT_STRING-$subcommand.pid
  case $daemon_action in
    start) start_in_background "$@" ;;
    stop) stop_daemon ;;
    status) daemon_status ;;
    *)
      prepare_to_start
      echo $$ >"$pid_file"
      exec "$java" "${options[@]}" "$class" "$@"
      ;;
  esac
}
