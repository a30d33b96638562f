"""Prints NumPy's least-squares weights, the intercept first, for the returns of ReAgent's log at gamma 0.99."""

import sys

import numpy as np
import pyarrow.parquet as pq

log = pq.read_table(sys.argv[1]).sort_by([("mdp_id", "ascending"), ("sequence_number", "ascending")])
episode, returns = log["mdp_id"].to_numpy(), log["reward"].to_numpy().astype(np.float64)
for row in reversed(range(len(log) - 1)):
    if episode[row] == episode[row + 1]:
        returns[row] += 0.99 * returns[row + 1]
features = np.column_stack([np.ones(len(log)), log["state_features"].to_pylist()])
print(*np.linalg.lstsq(features, returns)[0])
