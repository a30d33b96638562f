"""Makes one call of the Python package for features.py, and prints the seconds that it took.

usage: call.py COMMAND JSON

The JSON has the inputs, and options by the names of their flags. With `in-memory`, the inputs are passed as tables.
"""

import json
import sys
import time

import mcbatch

function = getattr(mcbatch, sys.argv[1])
flags = json.loads(sys.argv[2])
inputs = flags.pop("inputs")
if flags.pop("in-memory", False):
    import pyarrow.parquet as pq

    inputs = [pq.read_table(path) for path in inputs]
start = time.perf_counter()
function(*inputs, **flags)
print(time.perf_counter() - start)
