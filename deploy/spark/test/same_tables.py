"""usage: same_tables.py GOT WANT [GOT WANT]... Reads results with Spark, and fails unless those of each pair are equal."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
for paths in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    got, want = (spark.read.parquet(path).collect() for path in paths)
    assert len(got) == len(want) > 0, (paths, len(got), len(want))
    for a, b in zip(got, want, strict=True):
        key = slice(b.__fields__.index("value"))
        assert (a[key], a["count"], a["episodes"]) == (b[key], b["count"], b["episodes"]), (paths, a, b)
        assert abs(a["value"] - b["value"]) <= 1e-12, (paths, a, b)
