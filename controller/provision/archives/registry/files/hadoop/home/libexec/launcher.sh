# What bin/hadoop, hdfs, yarn and mapred share. Each sets `command`, fills the tables `daemons`
# and `clients` (subcommand to class, below org.apache.hadoop) and calls `launch "$@"`.

declare -A daemons=()
declare -A clients=([classpath]=util.Classpath [version]=util.VersionInfo)
# Subcommands whose class expects their own name as its first argument.
declare -A first_arguments=()
settings_scripts=()

fail() {
  echo "ERROR: $*" >&2
  exit 1
}

usage() {
  echo "Usage: $command [--config DIR] [--loglevel LEVEL] [--daemon start|stop|status]" \
    "SUBCOMMAND|CLASSNAME [ARGUMENT...]"
  echo "Clients: $(printf '%s\n' "${!clients[@]}" | sort | xargs)"
  if ((${#daemons[@]})); then
    echo "Daemons: $(printf '%s\n' "${!daemons[@]}" | sort | xargs)"
  fi
}

load_environment() {
  export HADOOP_HOME=$home
  export HADOOP_CONF_DIR=${HADOOP_CONF_DIR:-$home/etc/hadoop}
  local script
  for script in hadoop-env.sh "${settings_scripts[@]}"; do
    if [[ -f $HADOOP_CONF_DIR/$script ]]; then source "$HADOOP_CONF_DIR/$script"; fi
  done
  export HADOOP_{COMMON,HDFS,YARN,MAPRED}_HOME="$home"
  export MALLOC_ARENA_MAX=${MALLOC_ARENA_MAX:-4}
  : "${HADOOP_LOG_DIR:=$home/logs}" "${HADOOP_PID_DIR:=/tmp}"
  : "${HADOOP_IDENT_STRING:=${USER:-$(id -un)}}"
  : "${HADOOP_LOGLEVEL:=INFO}"
}

find_java() {
  if [[ -z $JAVA_HOME ]]; then
    java=$(command -v java) || fail "JAVA_HOME is not set and there is no java on PATH."
    java=$(readlink -f "$java")
    JAVA_HOME=${java%/bin/java}
  fi
  export JAVA_HOME
  java=$JAVA_HOME/bin/java
  [[ -x $java ]] || fail "JAVA_HOME is $JAVA_HOME, which has no bin/java."
}

build_classpath() {
  local share=$home/share/hadoop component
  # The folder of HDFS holds its web apps.
  CLASSPATH=$HADOOP_CONF_DIR:$share/hdfs
  for component in common hdfs mapreduce yarn; do
    CLASSPATH+=":$share/$component/lib/*:$share/$component/*"
  done
  if [[ -n $HADOOP_CLASSPATH && -n $HADOOP_USER_CLASSPATH_FIRST ]]; then
    CLASSPATH=$HADOOP_CLASSPATH:$CLASSPATH
  elif [[ -n $HADOOP_CLASSPATH ]]; then
    CLASSPATH+=:$HADOOP_CLASSPATH
  fi
  export CLASSPATH
}

# A size without a unit is in megabytes.
add_heap_option() {
  local flag=$1 size=$2
  if [[ -n $size && $user_options != *"$flag"* ]]; then
    if [[ $size == *[0-9] ]]; then size+=m; fi
    options+=("$flag$size")
  fi
}

# The user's options come last, since the JVM takes the last of each.
build_options() {
  local user_options=${HADOOP_OPTS:--Djava.net.preferIPv4Stack=true} package words
  local own_variable=${command^^}_${subcommand^^}_OPTS
  if [[ -z ${daemons[$subcommand]} ]]; then user_options+=" $HADOOP_CLIENT_OPTS"; fi
  if [[ $own_variable =~ ^[A-Z_]+$ ]]; then user_options+=" ${!own_variable}"; fi

  options=(
    "-Dproc_$subcommand"
    "-Dhadoop.home.dir=$home"
    "-Dhadoop.id.str=$HADOOP_IDENT_STRING"
    "-Dhadoop.policy.file=${HADOOP_POLICYFILE:-hadoop-policy.xml}"
    "-Dhadoop.security.logger=${HADOOP_SECURITY_LOGGER:-INFO,NullAppender}"
    "-Dyarn.home.dir=$home"
    -D{hadoop,yarn}".log.dir=$HADOOP_LOG_DIR"
    -D{hadoop,yarn}".log.file=${HADOOP_LOGFILE:-hadoop.log}"
    -D{hadoop,yarn}".root.logger=${HADOOP_ROOT_LOGGER:-$HADOOP_LOGLEVEL,console}"
  )
  if ! grep -qs '^JAVA_VERSION="1\.' "$JAVA_HOME/release" "$JAVA_HOME/../release"; then
    for package in java.{io,lang,lang.reflect,math,net,text,util,util.concurrent,util.zip} \
      sun.security.{util,x509}; do
      options+=("--add-opens=java.base/$package=ALL-UNNAMED")
    done
  fi
  add_heap_option -Xmx "${HADOOP_HEAPSIZE_MAX:-$HADOOP_HEAPSIZE}"
  add_heap_option -Xms "$HADOOP_HEAPSIZE_MIN"
  read -rd '' -a words <<<"$user_options"
  options+=("${words[@]}")
}

launch() {
  local daemon_action subcommand class java options
  while [[ $1 == -* ]]; do
    case $1 in
      --config)
        [[ -d $2 ]] || fail "Cannot find the configuration folder \"$2\"."
        HADOOP_CONF_DIR=$2
        ;;
      --loglevel) HADOOP_LOGLEVEL=$2 ;;
      --daemon)
        [[ $2 =~ ^(start|stop|status)$ ]] || fail "--daemon takes start, stop or status."
        daemon_action=$2
        ;;
      -h | -help | --help) usage; exit 0 ;;
      *) fail "$command has no option $1." ;;
    esac
    shift 2 || fail "$1 needs a value."
  done
  if [[ -z $1 ]]; then usage; exit 1; fi
  subcommand=$1
  shift

  class=${daemons[$subcommand]:-${clients[$subcommand]}}
  if [[ -n $class ]]; then
    class=org.apache.hadoop.$class
  elif [[ $subcommand == *[.A-Z]* ]]; then
    class=$subcommand
  else
    usage >&2
    fail "$subcommand is neither a subcommand of $command nor a class name."
  fi
  if [[ -n ${first_arguments[$subcommand]} ]]; then set -- "${first_arguments[$subcommand]}" "$@"; fi

  load_environment
  build_classpath
  if [[ $subcommand == classpath && $# == 0 ]]; then
    echo "$CLASSPATH"
    exit 0
  fi
  find_java
  if [[ -n ${daemons[$subcommand]} ]]; then
    source "$home/libexec/daemon.sh"
    control_daemon "$@"
  else
    build_options
    exec "$java" "${options[@]}" "$class" "$@"
  fi
}
