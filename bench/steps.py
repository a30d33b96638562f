"""Times `batch annotate` beside DuckDB, and the linear fit beside NumPy, and checks that they agree.

usage: steps.py BATCH_BINARY DATA_DIR [annotate] [linear] [--scale X] [--runs N]

It writes the logs `sessions` and `continuous` if DATA_DIR lacks them. As in compare.py, `batch` is timed as a whole
process and a peer only for its job. DuckDB writes the returns alone, in any order.
"""

import argparse
import shlex
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from compare import measure
from peers import sessions_sql
from workloads import Rng, episodes, sessions, write

GAMMA = 0.99
FEATURES = 16
ANNOTATE = f"--stream user_id --idle 30m --state url --reward 'revenue ?? 0' --gamma {GAMMA}"


def continuous(rng: Rng, scale: float, folder: Path) -> None:
    """A robot's log: 20M steps in episode order, each with a list of 16 float32."""
    lengths, episode, step = episodes(rng, int(20e6 * scale), 50)
    observation = rng.standard_normal((len(step), FEATURES), np.float32)
    log = {
        "episode_id": episode,
        "step": step,
        "observation": pa.FixedSizeListArray.from_arrays(observation.ravel(), FEATURES),
        "reward": observation @ rng.standard_normal(FEATURES, np.float32),
        "terminated": step == np.repeat(lengths - 1, lengths),
    }
    write(pa.table(log), folder, 16, "snappy")


def duckdb_returns(logs: str, out: str) -> float:
    import duckdb

    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    source = f"read_parquet('{logs}/*.parquet')"
    start = time.perf_counter()
    connection.execute(f"""copy (
        with numbered as (select user_id, timestamp, url, coalesce(revenue, 0) reward, s,
            row_number() over (partition by user_id, s order by timestamp) - 1 t from ({sessions_sql(source)}))
        select user_id, timestamp, url, sum(reward * pow({GAMMA}, t))
            over (partition by user_id, s order by t desc rows unbounded preceding) / pow({GAMMA}, t) as "return"
        from numbered) to '{out}'""")
    return time.perf_counter() - start


def numpy_fit(logs: str, out: str) -> float:
    """An expert's script: it trusts the row order, and widens a chunk at a time to float64."""
    import numba

    @numba.njit("f8[:](i8[:], f8[:], f8)")
    def returns(episode: np.ndarray, reward: np.ndarray, gamma: float) -> np.ndarray:
        for i in range(len(reward) - 2, -1, -1):
            if episode[i] == episode[i + 1]:
                reward[i] += gamma * reward[i + 1]
        return reward

    pq.read_table(logs, columns=[])  # which imports more of pyarrow
    start = time.perf_counter()
    log = pq.read_table(logs, columns=["episode_id", "observation", "reward"])
    g = returns(np.require(log["episode_id"].to_numpy(), requirements="W"), log["reward"].to_numpy().astype(np.float64), GAMMA)
    products, right, done = np.zeros((FEATURES + 1, FEATURES + 1)), np.zeros(FEATURES + 1), 0
    for chunk in log["observation"].chunks:
        x = np.ones((len(chunk), FEATURES + 1))
        x[:, 1:] = chunk.flatten().to_numpy().reshape(-1, FEATURES)
        products += x.T @ x
        right += x.T @ g[done : done + len(chunk)]
        done += len(chunk)
    pq.write_table(pa.table({"weight": np.linalg.solve(products, right)}), out)
    return time.perf_counter() - start


def column(path: Path, name: str) -> pa.ChunkedArray:
    return pq.read_table(path, columns=[name])[name]


def same_returns(ours: Path, theirs: Path) -> bool:
    """Rows come in different orders, so it compares the sorted returns."""
    a, b = (np.sort(pc.round(column(path, "return"), 9).to_numpy()) for path in (ours, theirs))
    return len(a) == len(b) and np.allclose(a, b)


def same_weights(ours: Path, theirs: Path) -> bool:
    return np.allclose(column(ours, "weight").to_numpy(), column(theirs, "weight").to_numpy(), rtol=1e-6, atol=1e-9)


# A case is a log, the arguments of batch for each of its runs, the peer, and the check.
CASES = {
    "annotate": (sessions, [f"annotate {ANNOTATE}", f"annotate {ANNOTATE} --memory 256MiB"], duckdb_returns, same_returns),
    "linear": (continuous, [f"run --features observation --gamma {GAMMA}"], numpy_fit, same_weights),
}


def compare(args: argparse.Namespace, name: str, scratch: Path) -> None:
    make, variants, peer, agree = CASES[name]
    logs, ours, theirs = args.data / make.__name__, scratch / "ours.parquet", scratch / "theirs.parquet"
    if not logs.exists():
        make(np.random.default_rng(0), args.scale, logs)
    command = [sys.executable, __file__, "--peer", name, str(logs), str(theirs)]
    peer_seconds, peak = min(measure(command, scratch, self_timed=True) for _ in range(args.runs))
    print(f"{peer_seconds:7.2f} s {peak:6.0f} MiB        {peer.__name__}", flush=True)
    for words in variants:
        command = [args.batch, *shlex.split(words), str(logs), "-o", str(ours)]
        seconds, peaks = zip(*(measure(command, scratch, self_timed=False) for _ in range(args.runs)), strict=True)
        print(f"{min(seconds):7.2f} s {max(peaks):6.0f} MiB {peer_seconds / min(seconds):5.1f}x batch {words}", flush=True)
        if not agree(ours, theirs):
            sys.exit(f"{name}: batch and {peer.__name__} disagree")


def main() -> None:
    if sys.argv[1:2] == ["--peer"]:
        name, logs, out = sys.argv[2:]
        print(f"{CASES[name][2](logs, out):.3f}")
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch")
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for name in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            compare(args, name, Path(scratch))


if __name__ == "__main__":
    main()
