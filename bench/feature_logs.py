"""The logs of features.py. The seed also draws the number of states and the length of episodes, so that no size is tuned to."""

import functools
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from workloads import Rng, browse, episodes, skewed, step_log

BENCH = Path(__file__).parent
DAYS = 28
DAY = 86_400_000_000
ACTIONS = 4


class Logs:
    """Writes each log on first use, to the folder of its name."""

    def __init__(self, folder: Path, rows: int, seed: int) -> None:
        self.folder = folder
        self.rows = rows
        self.seed = seed
        self.states = int(self.rng("states").integers(2000, 6000))
        self.length = int(self.rng("length").integers(20, 40))

    def rng(self, name: str) -> Rng:
        """Each log has its own generator, so that it does not depend on which others were written."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])

    def ensure(self, name: str) -> None:
        done = self.folder / f"{name}.done"
        if done.exists():
            return
        folder = self.folder / name
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run left
        folder.mkdir(parents=True)
        if name in WRITERS:
            WRITERS[name](self, folder)
        else:
            group = {"giant_group": 1 << 26, "tiny_groups": 500, "events": 122_880}.get(name, 1 << 19)  # 122,880 is DuckDB's
            pq.write_table(TABLES[name](self, self.rng(name)), folder / "log.parquet", row_group_size=group)
        done.touch()

    @functools.cached_property
    def steps(self) -> pa.Table:
        """A simulator's log in episode order, under a uniform policy."""
        rng = self.rng("steps")
        log = step_log(rng, self.rows, self.length, lambda n: skewed(rng, n, self.states))
        log = log.append_column("propensity", pa.array(np.full(len(log), 1 / ACTIONS)))
        return log.append_column("model", pa.array(0.22 + 0.02 * log["action"].to_numpy()))

    def column(self, name: str) -> np.ndarray:
        return np.asarray(self.steps[name])

    def steps_with(self, **columns: object) -> pa.Table:
        return pa.table(dict(zip(self.steps.column_names, self.steps.columns, strict=True)) | columns)


def shop(logs: Logs, folder: Path) -> None:
    """Four weeks of a shop's events in time order, a file a day. Pauses cut a user's events into sessions."""
    rng = logs.rng("shop")
    lengths, session, step = episodes(rng, logs.rows, logs.length // 3)
    rows = len(step)
    users = logs.rows // 40
    user = rng.integers(0, users, len(lengths))[session]
    elapsed = np.cumsum(rng.integers(1_000_000, 300_000_000, rows))
    elapsed -= np.repeat(elapsed[np.cumsum(lengths) - lengths], lengths)
    micros = session % DAYS * DAY + rng.integers(0, DAY, len(lengths))[session] + elapsed  # no day is empty, even in a small log
    bought = rng.random(rows) < 0.02
    log = pa.table(
        {
            "user_id": pa.array([f"u-{n:016x}" for n in rng.integers(0, 2**63, users)]).take(user),
            "event_id": rng.integers(0, 2**63, rows),
            "timestamp": pa.array(1_769_904_000_000_000 + micros, pa.timestamp("us", "UTC")),
            "url": pa.array([f"/shelf/{i % 61}/product-{i}" for i in range(logs.states)]).take(browse(rng, step, logs.states)),
            "event": pa.array(["view", "purchase"]).take(bought.astype(np.int8)),
            "revenue": pa.array(rng.integers(100, 20_000, rows) / 100, mask=~bought),
            "arm": pa.array(["control", "new"]).take(user % 2),
            "country": pa.array([f"country-{i}" for i in range(12)]).take(skewed(rng, users, 12)[user]),
        }
    )
    order = np.argsort(micros, kind="stable")
    borders = np.searchsorted(micros[order], np.arange(DAYS + 1) * DAY)
    for day in range(DAYS):
        pq.write_table(log.take(order[borders[day] : borders[day + 1]]), folder / f"day-{day + 1:02}.parquet", compression="zstd")


def shop_as_text(extension: str, logs: Logs, folder: Path) -> None:
    logs.ensure("shop")
    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false; set timezone = 'UTC'")
    for day in (logs.folder / "shop").iterdir():
        connection.execute(f"copy (from '{day}') to '{folder / day.stem}.{extension}'")


def shop_as_table(kind: str, logs: Logs, folder: Path) -> None:
    logs.ensure("shop")
    tools = subprocess.run([BENCH.parent / "scripts/tool.sh", kind], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    subprocess.run([f"{tools}/python", BENCH / "table_of.py", kind, logs.folder / "shop", folder], stdout=sys.stderr, check=True)


def arrow(compression: str | None, logs: Logs, folder: Path) -> None:
    with pa.ipc.new_file(
        folder / "log.arrow", logs.steps.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as file:
        file.write_table(logs.steps, max_chunksize=1 << 16)


def policy(logs: Logs, _: Rng) -> pa.Table:
    """The policy whose probabilities are in the column `model`."""
    state, action = np.divmod(np.arange(ACTIONS * logs.states), ACTIONS)
    return pa.table({"state": state, "action": action, "probability": 0.22 + 0.02 * action})


def paths(logs: Logs, rng: Rng) -> pa.Table:
    """A row for each customer's journey, with its channels in one text."""
    lengths, episode, _ = episodes(rng, logs.rows, 5)
    channels = pa.array([f"channel-{i}" for i in range(40)]).take(skewed(rng, len(episode), 40))
    lists = pa.ListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32), channels)
    return pa.table({"path": pc.binary_join(lists, " > "), "converted": rng.random(len(lengths)) < 0.05})


def environments(logs: Logs, _: Rng) -> pa.Table:
    env = logs.column("episode_id") % 256
    grouped = np.argsort(env, kind="stable")
    turn = np.arange(len(env)) - np.searchsorted(env[grouped], env[grouped])
    return logs.steps_with(env=env).take(grouped[np.argsort(turn, kind="stable")])


def events(logs: Logs, rng: Rng) -> pa.Table:
    starts = rng.integers(0, 86_400_000, len(logs.steps))[logs.column("episode_id")]
    times = pa.array(starts + 40_000 * logs.column("step"), pa.timestamp("ms"))
    return logs.steps.select(["episode_id", "state", "reward"]).append_column("timestamp", times).sort_by("timestamp")


def decimals(logs: Logs, _: Rng) -> pa.Table:
    whole = {name: logs.steps[name].cast(pa.decimal128(38, 0)) for name in ["episode_id", "step", "state"]}
    return logs.steps_with(**whole, reward=logs.steps["reward"].cast(pa.decimal128(38, 6)))


def with_json(logs: Logs, rng: Rng) -> pa.Table:
    page = logs.steps["state"].cast(pa.string())
    number = pa.array(rng.integers(0, 10**9, len(page))).cast(pa.string())
    return logs.steps_with(props=pc.binary_join_element_wise('{"page":"p', page, '","n":', number, "}", ""))


def one_step(logs: Logs, _: Rng) -> pa.Table:
    n = len(logs.steps)
    return logs.steps_with(episode_id=np.arange(n), step=np.zeros(n, np.int32), terminated=np.ones(n, bool))


def huge_episode(logs: Logs, _: Rng) -> pa.Table:
    n = len(logs.steps)
    return logs.steps_with(episode_id=np.zeros(n, np.int64), step=np.arange(n), terminated=np.arange(n) == n - 1)


def wide(logs: Logs, rng: Rng) -> pa.Table:
    unused = pa.array(rng.integers(0, 2, len(logs.steps), dtype=np.int8))
    return logs.steps_with(**{f"unused_{i}": unused for i in range(200)})


def vectors(values: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(values.ravel().astype(np.float32), values.shape[1])


def coordinates(logs: Logs) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(logs.column("state"), 60)


# Logs of one Parquet file.
TABLES: dict[str, Callable[[Logs, Rng], pa.Table]] = {
    "steps": lambda logs, _: logs.steps,
    "giant_group": lambda logs, _: logs.steps,
    "tiny_groups": lambda logs, _: logs.steps,
    "shuffled": lambda logs, rng: logs.steps.take(rng.permutation(len(logs.steps))),
    "walk": lambda logs, rng: logs.steps_with(state=np.cumsum(rng.integers(-1, 2, len(logs.steps))) % logs.states),
    "many_keys": lambda logs, rng: logs.steps_with(state=rng.integers(0, logs.rows // 8, len(logs.steps))),
    "text_keys": lambda logs, _: logs.steps_with(
        state=pa.array([f"page-{i}" for i in range(logs.states)]).take(logs.steps["state"])
    ),
    "struct_keys": lambda logs, _: logs.steps_with(state=pa.StructArray.from_arrays(coordinates(logs), ["x", "y"])),
    "vector_keys": lambda logs, _: logs.steps_with(state=vectors(np.stack(coordinates(logs), axis=1))),
    "sensors": lambda logs, rng: logs.steps_with(observation=vectors(rng.standard_normal((len(logs.steps), 8), np.float32))),
    "text_ids": lambda logs, _: logs.steps_with(episode_id=logs.steps["episode_id"].cast(pa.string())),
    "null_rewards": lambda logs, rng: logs.steps_with(
        reward=pa.array(logs.column("reward"), mask=rng.random(len(logs.steps)) < 0.7)
    ),
    "policy": policy,
    "paths": paths,
    "environments": environments,
    "events": events,
    "decimals": decimals,
    "json": with_json,
    "one_step": one_step,
    "huge_episode": huge_episode,
    "wide": wide,
}

# Logs that write their own files.
WRITERS: dict[str, Callable[[Logs, Path], None]] = {
    "shop": shop,
    "shop_csv": functools.partial(shop_as_text, "csv"),
    "shop_jsonl": functools.partial(shop_as_text, "jsonl"),
    "shop_delta": functools.partial(shop_as_table, "delta"),
    "shop_iceberg": functools.partial(shop_as_table, "iceberg"),
    "arrow": functools.partial(arrow, None),
    "feather": functools.partial(arrow, "lz4"),
}
