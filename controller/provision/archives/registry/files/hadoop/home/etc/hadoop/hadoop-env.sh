# Sourced by every launcher: the place for JAVA_HOME, HADOOP_LOG_DIR, HDFS_NAMENODE_OPTS and so on.
