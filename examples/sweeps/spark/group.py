"""Count distinct keys, which takes one shuffle."""

import sys
import time

from pyspark.sql import SparkSession

# Adaptive execution would merge the partitions whose number is being varied.
spark = SparkSession.builder.config("spark.sql.adaptive.enabled", "false").getOrCreate()
groups = spark.range(int(sys.argv[1])).selectExpr("id % 100000 AS key").groupBy("key").count()
began = time.monotonic()
groups.count()
print(
    f"grouped in {time.monotonic() - began:.2f} s with {groups.rdd.getNumPartitions()} partitions"
)
