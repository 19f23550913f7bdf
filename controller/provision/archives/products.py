"""The Apache products, each with its recipe for `source: registry`."""

from provision.archives.model import Product
from provision.archives.registry import cassandra, hadoop, spark

HADOOP = Product("hadoop", hadoop.assemble)
SPARK = Product("spark", spark.assemble)
CASSANDRA = Product("cassandra", cassandra.assemble)
