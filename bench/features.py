"""Times each feature and each odd shape of log as a whole process, beside a plain run on as many rows.

usage: features.py BATCH_BINARY DATA_DIR [CASE...] [--rows N] [--runs N]
"""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from compare import measure
from workloads import skewed, step_log

STATES = 3000

# A case is the arguments of batch, run in the data folder. OUT is a new file. It is compared with the last plain one.
CASES = {
    "plain": "run plain -o OUT",
    "every-visit": "run plain --visit every -o OUT",
    "one-step episodes": "run one_step -o OUT",
    "one huge episode": "run huge_episode -o OUT",
    "one hot key": "run plain --state 0 --visit every -o OUT",
    "text keys": "run text_keys -o OUT",
    "composite keys": "run composite_keys -o OUT",
    "vector keys": "run vector_keys -o OUT",
    "binned vector keys": "run vector_keys --state 'bin(state, 2)' -o OUT",
    "a composite key per row": "run plain --state episode_id,step -o OUT",
    "text ids": "run text_ids -o OUT",
    "shuffled rows": "run shuffled -o OUT",
    "events in time order": "run events -o OUT",
    "events in no order": "run shuffled --step none --order step -o OUT",
    "decimals": "run decimals -o OUT",
    "one giant row group": "run giant_group -o OUT",
    "tiny row groups": "run tiny_groups -o OUT",
    "200 unused columns": "run wide -o OUT",
    "Arrow file": "run arrow -o OUT",
    "Feather file, compressed": "run feather -o OUT",
    "256 environments in turn": "run environments -o OUT",
    "256 streams in turn": "run environments --stream env -o OUT",
    "sparse rewards as nulls": "run null_rewards --reward 'reward ?? 0' -o OUT",
    "one stream": "run plain --episode none --step none -o OUT",
    "idle streams": "run plain --stream 'episode_id % 1000' --step none --order \"from_unix(episode_id * 10000 + step, 's')\""
    " --idle 1h -o OUT",
    "idle streams, no units": "run plain --stream 'episode_id % 1000' --step none"
    " --order \"from_unix(episode_id * 10000 + step, 's')\" --idle 1h --unit none -o OUT",
    "final rows": "run plain --final-row -o OUT",
    "arithmetic": "run plain --reward 'reward * 2 - action' --state 'floor(state / 10)' -o OUT",
    "hour of a time": "run plain --state \"from_unix(episode_id * 10000 + step, 's').Hour()\" -o OUT",
    "interpreted, new values in each row": "run plain --state 'bitand(episode_id * 10000 + step, 7)' -o OUT",
    "part of a text, new in each row": "run json --state \"split(props, ',')[0]\" -o OUT",
    "member of JSON, new in each row": "run json --state 'string(fromJSON(props).page)' -o OUT",
    "sum of a list": "run vector_keys --reward 'sum(state)' -o OUT",
    "condition on text": "run text_keys --reward \"state == 'page-7' or state startsWith 'page-1'\" -o OUT",
    "where": "run plain --where 'action != 3' -o OUT",
    "episodes-out": "run plain --episodes-out OUT.episodes -o OUT",
    "Q": "run plain --action action -o OUT",
    "alpha": "run plain --alpha 0.01 -o OUT",
    "importance sampling": "run plain --policy policy.parquet -o OUT",
    "importance sampling of Q": "run plain --policy policy.parquet --action action -o OUT",
    "evaluate": "evaluate plain --policy policy.parquet --q q.parquet --in-sample",
    "bootstrap": "run plain --terminated none --truncated terminated --on-truncated bootstrap --gamma 0.99 -o OUT",
    "TD": "run walk --method td -o OUT",
    "TD, random transitions": "run plain --method td -o OUT",
    "inspect": "inspect plain",
    "update, first night": "update plain -o OUT",
    "partial, shuffled rows": "run shuffled --partial -o OUT",
    "merge of 1,000 results": "merge shards -o OUT",
    "improve": "improve q.parquet --min-episodes 1 -o OUT",
    "show, a key per episode": "show large.parquet",
    "show --top, a key per episode": "show large.parquet --top 10",
    "show --sort, a key per episode": "show large.parquet --sort value --format csv",
    "report, a key per episode": "report large.parquet --baseline large.parquet -o OUT",
    "plain, gridworld": "run gridworld -o OUT",
    "Q, gridworld": "run gridworld --action action -o OUT",
    "alpha, gridworld": "run gridworld --alpha 0.01 -o OUT",
    "importance sampling, gridworld": "run gridworld --policy grid_policy.parquet -o OUT",
    "evaluate, gridworld": "evaluate gridworld --policy grid_policy.parquet --q grid_q.parquet --in-sample",
    "bootstrap, gridworld": "run gridworld --terminated none --truncated terminated --on-truncated bootstrap --gamma 0.99 -o OUT",
    "TD, gridworld": "run gridworld --method td -o OUT",
    "plain, many keys": "run many_keys -o OUT",
    "Q, many keys": "run many_keys --action action -o OUT",
    "alpha, many keys": "run many_keys --alpha 0.01 -o OUT",
    "importance sampling, many keys": "run many_keys --policy many_policy.parquet -o OUT",
    "evaluate, many keys": "evaluate many_keys --policy many_policy.parquet --q many_q.parquet --in-sample",
    "bootstrap, many keys": "run many_keys --terminated none --truncated terminated --on-truncated bootstrap --gamma 0.99 -o OUT",
    "TD, many keys": "run many_keys --method td -o OUT",
}


def write_logs(folder: Path, rows: int) -> None:
    rng = np.random.default_rng(2027)
    plain = step_log(rng, rows, 30, lambda n: skewed(rng, n, STATES))
    plain = plain.append_column("propensity", pa.array(np.full(len(plain), 0.25)))
    n, state = len(plain), plain["state"].to_numpy()

    def replace(**columns: object) -> pa.Table:
        return pa.table({name: columns.get(name, plain[name]) for name in plain.column_names})

    def wide() -> pa.Table:
        unused = pa.array(rng.integers(0, 2, n, dtype=np.int8))
        return pa.table({**{name: plain[name] for name in plain.column_names}, **{f"unused_{i}": unused for i in range(200)}})

    def environments() -> pa.Table:
        env = plain["episode_id"].to_numpy() % 256
        grouped = np.argsort(env, kind="stable")
        turn = np.arange(n) - np.searchsorted(env[grouped], env[grouped])
        return plain.append_column("env", pa.array(env)).take(grouped[np.argsort(turn, kind="stable")])

    def events() -> pa.Table:
        starts = rng.integers(0, 86_400_000, n)[plain["episode_id"].to_numpy()]
        times = pa.array(starts + 40_000 * plain["step"].to_numpy(), pa.timestamp("ms"))
        return plain.select(["episode_id", "state", "reward"]).append_column("timestamp", times).sort_by("timestamp")

    def decimals() -> pa.Table:
        whole = {name: plain[name].cast(pa.decimal128(38, 0)) for name in ["episode_id", "step", "state"]}
        return replace(**whole, reward=plain["reward"].cast(pa.decimal128(38, 6)))

    def with_json() -> pa.Table:
        parts = [
            '{"page":"p',
            plain["state"].cast(pa.string()),
            '","n":',
            pa.array(rng.integers(0, 10**9, n)).cast(pa.string()),
            "}",
        ]
        return plain.append_column("props", pc.binary_join_element_wise(*parts, ""))

    pairs = np.stack([state // 60, state % 60], axis=1)
    logs: dict[str, Callable[[], pa.Table]] = {
        "plain": lambda: plain,
        "walk": lambda: replace(state=np.cumsum(rng.integers(-1, 2, n)) % STATES),
        "many_keys": lambda: replace(state=rng.integers(0, n // 20 + 1, n)),
        "one_step": lambda: replace(episode_id=np.arange(n), step=np.zeros(n, np.int32), terminated=np.ones(n, bool)),
        "huge_episode": lambda: replace(episode_id=np.zeros(n, np.int64), step=np.arange(n), terminated=np.arange(n) == n - 1),
        "text_keys": lambda: replace(state=pa.array([f"page-{i}" for i in range(STATES)]).take(state)),
        "composite_keys": lambda: replace(state=pa.StructArray.from_arrays([pairs[:, 0], pairs[:, 1]], ["x", "y"])),
        "vector_keys": lambda: replace(state=pa.FixedSizeListArray.from_arrays(pairs.ravel().astype(np.float32), 2)),
        "text_ids": lambda: replace(episode_id=plain["episode_id"].cast(pa.string())),
        "shuffled": lambda: plain.take(rng.permutation(n)),
        "giant_group": lambda: plain,
        "tiny_groups": lambda: plain,
        "wide": wide,
        "environments": environments,
        "null_rewards": lambda: replace(reward=pa.array(plain["reward"].to_numpy(), mask=rng.random(n) < 0.7)),
        "json": with_json,
        "events": events,
        "decimals": decimals,
    }
    for name, make in logs.items():
        (folder / name).mkdir(parents=True)
        group = {"giant_group": n, "tiny_groups": 500, "events": 122_880}.get(name, 1 << 19)  # the last is DuckDB's
        pq.write_table(make(), folder / name / "log.parquet", row_group_size=group)
    for name, compression in {"arrow": None, "feather": "lz4"}.items():
        (folder / name).mkdir()
        options = pa.ipc.IpcWriteOptions(compression=compression)
        with pa.ipc.new_file(folder / name / "log.arrow", plain.schema, options=options) as file:
            file.write_table(plain, max_chunksize=1 << 16)
    index = np.arange(4 * STATES)
    policy = {"state": index // 4, "action": index % 4, "probability": np.tile([0.22, 0.24, 0.26, 0.28], STATES)}
    pq.write_table(pa.table(policy), folder / "policy.parquet")


def write_results(batch: str, folder: Path) -> None:
    commands = ["run plain --action action -o q.parquet", "run plain --state episode_id -o large.parquet"]
    plain = pq.read_table(folder / "plain")
    commands += [
        f"simulate gridworld --episodes {len(plain) // 18 + 1} -o gridworld",
        "run gridworld --action action -o grid_q.parquet",
        "improve grid_q.parquet --min-episodes 1 --epsilon 0.5 -o grid_policy.parquet",
        "run many_keys --action action -o many_q.parquet",
        "improve many_q.parquet --min-episodes 1 --epsilon 0.9 -o many_policy.parquet",
    ]
    size = -(-len(plain) // 1000)
    (folder / "nights").mkdir()
    for start in range(0, len(plain), size):
        pq.write_table(plain.slice(start, size), folder / "nights" / f"{start}.parquet")
        commands.append(f"run nights/{start}.parquet --partial -o shards/{start}.parquet")
    for command in commands:
        subprocess.run([batch, *command.split(), "--quiet"], cwd=folder, check=True)
    shutil.rmtree(folder / "nights")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    folder = args.data / str(args.rows)
    if not folder.exists():
        write_logs(folder, args.rows)
        write_results(args.batch, folder)
    # BenchmarkFeatures in cmd/batch runs the same through the Go API.
    (folder / "cases.json").write_text(json.dumps([(name, "\n".join(shlex.split(words))) for name, words in CASES.items()]))
    plain = 0.0
    for name in ["plain", *(args.cases or list(CASES)[1:])]:
        rounds = []
        for _ in range(args.runs):
            with tempfile.TemporaryDirectory() as scratch:
                words = [word.replace("OUT", f"{scratch}/out") for word in shlex.split(CASES[name])]
                rounds.append(measure(["env", "-C", str(folder), args.batch, *words], Path(scratch), self_timed=False))
        seconds = statistics.median(seconds for seconds, _ in rounds)
        plain = seconds if name.startswith("plain") else plain
        print(f"{name:36} {seconds:7.3f} s {max(peak for _, peak in rounds):6.0f} MiB {seconds / plain:6.1f}x plain", flush=True)


if __name__ == "__main__":
    main()
