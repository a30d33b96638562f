"""Writes logs with types that Parquet leaves to Arrow's schema, or that have no order: durations and maps.

usage: arrow_types.py DIR
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

for episode, (unit, ticks) in enumerate([("s", 2), ("ms", 2_000), ("us", 2_000_000)]):
    log = pa.table(
        {
            "episode_id": [episode],
            "props": pa.array([[("x", 1), ("y", 2)]], pa.map_(pa.string(), pa.int64())),
            "state": [{"key": ["x", "y"], "value": [1, 2]}],
            "reward": pa.array([ticks], pa.duration(unit)),
            "action": [0],
            "terminated": [True],
        }
    )
    pq.write_table(log, Path(sys.argv[1], f"{unit}.parquet"))
    policy = pa.table({"reward": log["reward"], "action": [0], "probability": [1.0]})
    pq.write_table(policy, Path(sys.argv[1], f"{unit}-policy.parquet"))
    with pa.ipc.new_file(Path(sys.argv[1], f"{unit}.arrow"), log.schema) as file:
        file.write_table(log)
