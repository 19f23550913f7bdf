"""Where each product is published, how to recognise it and how to assemble it."""

import re

from provision.archives.model import Product
from provision.archives.registry import cassandra, hadoop, spark

_VERSIONED_JAR = r"(?P<version>\d[\w.+-]*)(?<!-tests)(?<!-sources)(?<!-javadoc)\.jar"

HADOOP = Product(
    name="hadoop",
    release_path="hadoop/common/hadoop-{version}/hadoop-{version}.tar.gz",
    launcher="bin/hdfs",
    main_jar=re.compile(rf"share/hadoop/common/hadoop-common-{_VERSIONED_JAR}"),
    recipe=hadoop.assemble,
)
SPARK = Product(
    name="spark",
    release_path="spark/spark-{version}/spark-{version}-bin-hadoop3.tgz",
    launcher="bin/spark-class",
    main_jar=re.compile(rf"jars/spark-core_[\d.]+-{_VERSIONED_JAR}"),
    recipe=spark.assemble,
)
CASSANDRA = Product(
    name="cassandra",
    release_path="cassandra/{version}/apache-cassandra-{version}-bin.tar.gz",
    launcher="bin/cassandra",
    main_jar=re.compile(rf"lib/(?:apache-cassandra|cassandra-all)-{_VERSIONED_JAR}"),
    recipe=cassandra.assemble,
)
PRODUCTS = (HADOOP, SPARK, CASSANDRA)
