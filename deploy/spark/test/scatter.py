"""usage: scatter.py LOG FOLDER. Deals a log's rows at random into five files, so that episodes cross files and row groups."""

import random
import sys

import pyarrow.parquet as pq

FILES = 5

log = pq.read_table(sys.argv[1])
rows = random.Random(0).sample(range(len(log)), len(log))
for i in range(FILES):
    pq.write_table(log.take(rows[i::FILES]), f"{sys.argv[2]}/part-{i}.parquet", row_group_size=10_000)
