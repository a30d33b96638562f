"""Writes testdata/recipes: the same three episodes in the shape of each tool that docs/recipes.md covers.

usage: recipes.py DIR

The episodes are A B A C with rewards 2 1 0 3; B C with -1 4; and A C B C with 2 1 0 2.
"""

import sys
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq

Row = dict[str, Any]

EPISODES = [("ABAC", [2.0, 1.0, 0.0, 3.0]), ("BC", [-1.0, 4.0]), ("ACBC", [2.0, 1.0, 0.0, 2.0])]
VECTOR = pa.list_(pa.float32())


def observe(state: str, step: int) -> list[float]:
    """A noisy observation that bin(x, 1) takes back to the state. Z is the final state."""
    return ["ABCZ".index(state) + 0.1 * (step + 1), 0.5]


def steps() -> list[Row]:
    return [
        {"episode": e, "step": t, "state": s, "obs": observe(s, t), "reward": r, "last": t == len(states) - 1}
        for e, (states, rewards) in enumerate(EPISODES)
        for t, (s, r) in enumerate(zip(states, rewards, strict=True))
    ]


def save(path: Path, table: pa.Table) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (feather.write_feather if path.suffix == ".arrow" else pq.write_table)(table, path)


def pick(**columns: str) -> pa.Table:
    table = pa.Table.from_pylist(steps())
    return pa.table({name: table[c].cast(VECTOR) if c == "obs" else table[c] for name, c in columns.items()})


def rllib(folder: Path) -> None:
    table = pick(obs="obs", actions="step", rewards="reward", terminateds="last")
    table = table.append_column("truncateds", [[False] * len(table)])
    table = table.append_column("eps_id", [[f"{row['episode'] * 7919:032x}" for row in steps()]])
    for n, start in enumerate(range(0, len(table), 3)):
        save(folder / f"run-000001-{n + 8}" / "0_000000_000000.parquet", table.slice(start, 3))


def lerobot(folder: Path) -> None:
    names = {"observation.state": "obs", "next.reward": "reward", "next.done": "last"}
    table = pick(episode_index="episode", frame_index="step", **names)
    save(folder / "data/chunk-000/file-000.parquet", table.append_column("timestamp", [[row["step"] / 30 for row in steps()]]))
    save(folder / "meta/episodes/chunk-000/file-000.parquet", pa.table({"episode_index": [0, 1, 2], "length": [4, 2, 4]}))
    (folder / "meta/info.json").write_text('{"fps": 30}\n')


def with_final_row(states: str, rewards: list[float], padding: float) -> tuple[pa.Array, list[float]]:
    return pa.array([observe(s, t) for t, s in enumerate(states + "Z")], VECTOR), [*rewards, padding]


def minari(folder: Path) -> None:
    for e, (states, rewards) in enumerate(EPISODES):
        observations, padded = with_final_row(states, rewards, 0.0)
        ends = [t == len(states) - 1 for t in range(len(padded))]
        columns = {"observations": observations.cast(pa.list_(pa.float32(), 2)), "rewards": padded, "terminations": ends}
        save(folder / "data" / str(e) / "part-0.arrow", pa.table(columns | {"truncations": [False] * len(padded)}))


def rlds(folder: Path) -> None:
    episodes = []
    for states, rewards in EPISODES:
        observations, padded = with_final_row(states, rewards, 99.0)
        last = len(states)
        episodes.append(
            [
                {"observation": o, "reward": r, "is_first": t == 0, "is_last": t == last, "is_terminal": t == last}
                for t, (o, r) in enumerate(zip(observations.to_pylist(), padded, strict=True))
            ]
        )
    save(folder / "steps.parquet", pa.Table.from_pylist([step for episode in episodes for step in episode]))
    save(folder / "episodes.parquet", pa.table({"steps": episodes}))


def decision_transformer(folder: Path) -> None:
    rows = [
        {"observations": [observe(s, t) for t, s in enumerate(states)], "rewards": rewards, "dones": [False] * len(states)}
        for states, rewards in EPISODES
    ]
    save(folder / "train.parquet", pa.Table.from_pylist(rows))


def d4rl(folder: Path) -> None:
    table = pick(observations="obs", rewards="reward", terminals="last")
    timeouts = [row["last"] and row["episode"] == 1 for row in steps()]
    terminals = [float(row["last"] and not timeout) for row, timeout in zip(steps(), timeouts, strict=True)]
    save(folder / "dataset.parquet", table.set_column(2, "terminals", [terminals]).append_column("timeouts", [timeouts]))


def antmaze(folder: Path) -> None:
    """Two runs of four steps. The first reaches the goal and stays there, and the second never does."""
    at_goal = [False, False, True, True] + [False] * 4
    observations = pa.array([observe(s, t % 4) for t, s in enumerate("ABCCABAB")], VECTOR)
    columns = {"observations": observations, "rewards": [float(g) for g in at_goal], "terminals": at_goal}
    save(folder / "dataset.parquet", pa.table(columns | {"timeouts": [t % 4 == 3 for t in range(8)]}))


def gymnasium(folder: Path) -> None:
    """Two environments with next-step autoreset: the step after an end flag sees the final state, and has no reward."""
    rows: list[list[Row]] = [[], []]
    for env, (states, rewards) in zip((0, 1, 1), EPISODES, strict=True):
        observations, padded = with_final_row(states, rewards, 0.0)
        for t, (obs, reward) in enumerate(zip(observations.to_pylist(), padded, strict=True)):
            rows[env].append({"env": env, "obs": obs, "reward": reward, "terminated": t == len(states) - 1, "truncated": False})
    save(folder / "steps.parquet", pa.Table.from_pylist([row for tick in zip_longest(*rows) for row in tick if row]))


def torchrl(folder: Path) -> None:
    """The flags at the root are those from before the action, and so never true."""
    running = {"done": False, "terminated": False, "truncated": False}
    rows = [
        {
            "observation": row["obs"],
            **running,
            "next": {"reward": row["reward"], "done": row["last"], "terminated": row["last"], "truncated": False},
            "collector": {"traj_ids": row["episode"]},
        }
        for row in steps()
    ]
    save(folder / "rollout.parquet", pa.Table.from_pylist(rows).flatten())


def web_events(folder: Path) -> None:
    """Three visits, of which two end in a purchase. A click and the page that it opens share a timestamp."""
    start = datetime(2026, 3, 1, 23, 50, tzinfo=UTC)
    events = [
        ("ann", 0, "home"),
        ("bob", 1, "home"),
        ("ann", 5, "click"),
        ("ann", 5, "cart"),
        ("bob", 8, "click"),
        ("ann", 15, "purchase"),
        ("bob", 120, "cart"),
        ("bob", 121, "purchase"),
    ]
    rows: list[Row] = [{"user_id": user, "timestamp": start + timedelta(minutes=m), "event": event} for user, m, event in events]
    for day in (1, 2):
        of_day = [row for row in rows if row["timestamp"].day == day]
        save(folder / f"date=2026-03-0{day}" / "events.parquet", pa.Table.from_pylist(of_day))


def ga4(folder: Path) -> None:
    """Three sessions in the shape of Google Analytics 4's BigQuery export, cut down to a few of its columns."""
    events = [
        ("ann", 1, "page_view", "/", []),
        ("bob", 1, "page_view", "/", []),
        ("ann", 1, "page_view", "/shoes", []),
        ("bob", 1, "page_view", "/sale", []),
        ("ann", 1, "purchase", "/thanks", [("shoes", 40.0, 1), ("socks", 5.0, 2)]),
        ("bob", 2, "page_view", "/shoes", []),
        ("bob", 2, "purchase", "/thanks", [("shoes", 30.0, 1)]),
    ]
    rows: list[Row] = [
        {
            "event_timestamp": 1_772_400_000_000_000 + 60_000_000 * minute,
            "event_name": name,
            "event_params": [
                {"key": "ga_session_id", "value": {"string_value": None, "int_value": session}},
                {"key": "page_location", "value": {"string_value": page, "int_value": None}},
            ],
            "user_pseudo_id": user,
            "items": [{"item_category": category, "price": price, "quantity": quantity} for category, price, quantity in items],
        }
        for minute, (user, session, name, page, items) in enumerate(events)
    ]
    save(folder / "events.parquet", pa.Table.from_pylist(rows))


if __name__ == "__main__":
    for write in (rllib, lerobot, minari, rlds, decision_transformer, d4rl, antmaze, gymnasium, torchrl, web_events, ga4):
        write(Path(sys.argv[1]) / write.__name__)
