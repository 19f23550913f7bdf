"""Reserve testbed nodes and install Hadoop, Spark and Cassandra on them."""
