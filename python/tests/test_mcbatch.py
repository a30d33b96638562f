"""Tests of the installed wheel. scripts/test-wheel.sh runs them outside the checkout, beside testdata and python.md."""

import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mcbatch
from mcbatch import _files

ROOT = Path(__file__).parent.parent
BLACKJACK = ROOT / "testdata" / "blackjack"

# A B A C, B C and A C B C, whose first-visit values are 11/2, 3 and 10/3.
THREE_EPISODES = pa.table(
    {
        "episode_id": [1, 1, 1, 1, 2, 2, 3, 3, 3, 3],
        "step": [0, 1, 2, 3, 0, 1, 0, 1, 2, 3],
        "state": list("ABACBCACBC"),
        "reward": [2, 1, 0, 3, -1, 4, 2, 1, 0, 2],
    }
)
VALUES = pytest.approx({"A": 11 / 2, "B": 3, "C": 10 / 3})

LIBRARIES: dict[str, Callable[[pa.Table], Any]] = {
    "pyarrow": lambda table: table,
    "reader": lambda table: table.to_reader(3),
    "polars": pl.from_arrow,
    "duckdb": duckdb.from_arrow,
    "pandas": lambda table: table.to_pandas(),
}


def values(table: pa.Table) -> dict[Any, float]:
    return dict(zip(table.column(0).to_pylist(), table["value"].to_pylist(), strict=True))


@pytest.fixture(autouse=True)
def leaves_no_files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.chdir(tmp_path)
    yield
    gc.collect()
    assert list(temporary.iterdir()) == []


def test_package_is_installed_with_its_types() -> None:
    folder = Path(mcbatch.__file__).parent
    assert folder.is_relative_to(sys.prefix)
    assert (folder / "py.typed").exists()


def test_every_command_has_a_function() -> None:
    usage = subprocess.run([mcbatch.binary(), "__complete", ""], capture_output=True, text=True, check=True).stdout
    commands = set(re.findall(r"^(\w+)\t", usage, re.MULTILINE)) - {"help", "completion"}
    assert "run" in commands
    assert commands <= set(mcbatch.__all__)


@pytest.mark.parametrize("library", LIBRARIES)
def test_tables_give_the_values_of_files(library: str) -> None:
    assert values(mcbatch.run(LIBRARIES[library](THREE_EPISODES))) == VALUES
    from_memory = mcbatch.run(LIBRARIES[library](pq.read_table(BLACKJACK)), gamma=0.99)
    from_files = mcbatch.run(BLACKJACK, gamma=0.99)
    assert from_memory.select(range(3)).to_pylist() == from_files.select(range(3)).to_pylist()
    assert from_memory["value"].to_pylist() == pytest.approx(from_files["value"].to_pylist())
    assert mcbatch.summary(from_memory)["episodes"]["counted"] == 20_000


def test_categories_and_nested_texts_across_batches(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_files, "BATCH_ROWS", 3)
    frame = pl.DataFrame(THREE_EPISODES)
    assert values(mcbatch.run(frame.with_columns(pl.col("state").cast(pl.Categorical)))) == VALUES
    assert values(mcbatch.run(frame.select(pl.exclude("state"), page=pl.struct("state")), state="page.state")) == VALUES
    assert values(mcbatch.run(frame.group_by("episode_id").agg("state", "reward"))) == VALUES
    assert values(mcbatch.run(THREE_EPISODES.to_pandas().astype({"state": "category"}).set_index("episode_id"))) == VALUES
    halves = [THREE_EPISODES.slice(0, 5), THREE_EPISODES.slice(5)]
    encoded = pa.concat_tables(half.set_column(2, "state", half["state"].dictionary_encode()) for half in halves)
    assert values(mcbatch.run(encoded)) == VALUES
    assert values(mcbatch.run(halves)) == VALUES


def test_slices_of_texts_are_written_once(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setattr(_files, "BATCH_ROWS", 1000)
    frame = pl.DataFrame({"url": [f"{i:0100}" for i in range(50_000)]}).with_columns(urls=pl.concat_list("url"))
    assert _files.write_arrow(frame, tmp_path / "log.arrow").stat().st_size < 2 * 50_000 * 130


def test_keywords_become_flags() -> None:
    start = datetime(2026, 3, 1)
    times = [start + timedelta(minutes=minutes) for minutes in (0, 1, 60)]
    events = pa.table({"user": [1, 1, 1], "at": times, "page": ["a", "b", "a"], "spent": [0, 5, 1]})
    table = mcbatch.run(
        events,
        stream="user",
        order="at",
        idle=timedelta(minutes=30),
        state={"where": "page", "paid": "spent > 0"},
        reward="-spent",
        no_annex=True,
        alpha=None,
    )
    assert table.select(["where", "paid", "value"]).to_pylist() == [
        {"where": "a", "paid": False, "value": -5},
        {"where": "a", "paid": True, "value": -1},
        {"where": "b", "paid": True, "value": -5},
    ]
    assert mcbatch.run(THREE_EPISODES, state=["state", "step"]).column_names[:2] == ["state", "step"]
    assert mcbatch.run(THREE_EPISODES, state=THREE_EPISODES.to_pandas().columns[1:3]).column_names[:2] == ["step", "state"]


def test_outputs_are_written() -> None:
    pq.write_table(THREE_EPISODES, "-log.parquet")
    assert values(mcbatch.run("-log.parquet", output=Path("values.parquet"))) == VALUES
    assert values(mcbatch.show("values.parquet", top=1)) == {"A": 5.5}
    Path("job.yaml").write_text("inputs: ./-log.parquet\noutput: configured.parquet\n")
    assert values(mcbatch.run(config="job.yaml")) == VALUES
    assert values(mcbatch.show("configured.parquet")) == VALUES
    assert mcbatch.call("run", "-log.parquet", output="values.parquet")["keys"] == 3
    assert len(mcbatch.call("show", "values.parquet")) == 3


def test_update_adds_nights() -> None:
    for seed in (0, 1):
        mcbatch.simulate("blackjack", episodes=1000, seed=seed, output="logs")
        table = mcbatch.update("logs", output="nightly.parquet")
    assert mcbatch.update("logs", output="nightly.parquet").equals(table)
    assert table["value"].to_pylist() == pytest.approx(mcbatch.run("logs")["value"].to_pylist())
    with pytest.raises(mcbatch.UsageError, match="output"):
        mcbatch.update("logs")


def test_dry_run_of_a_first_update() -> None:
    table = mcbatch.update(BLACKJACK, output="nightly.parquet", dry_run=True)
    assert len(table) == 0
    assert mcbatch.summary(table)["dry_run"]
    assert not Path("nightly.parquet").exists()


def test_tables_stand_for_their_results() -> None:
    old = mcbatch.run(THREE_EPISODES)
    new = mcbatch.run(THREE_EPISODES, reward="reward + 1")
    changes = mcbatch.diff(old, new)
    assert changes["difference"].to_pylist() == pytest.approx([4, 7 / 3, 5 / 3])
    assert mcbatch.summary(changes)["changes"]["within_noise"] == 3
    assert mcbatch.report(new, baseline=old, output="page.html")["listed"] == 3
    for other in (old.slice(1), mcbatch.run(THREE_EPISODES, output="values.parquet")):
        with pytest.raises(mcbatch.UsageError, match="path of a result"):
            mcbatch.diff(other, new)


def test_steps_and_weights() -> None:
    assert mcbatch.annotate(THREE_EPISODES, lambda_=1)["return"].to_pylist() == [6, 4, 3, 3, 3, 4, 5, 3, 2, 2]
    assert mcbatch.run(THREE_EPISODES, features="step").column_names == ["feature", "weight"]
    assert values(mcbatch.run(THREE_EPISODES, return_="max")) == pytest.approx({"A": 2.5, "B": 3, "C": 3})


def test_a_policy_may_be_a_frame() -> None:
    mcbatch.simulate("blackjack", episodes=20_000, policy="random", output="logs")
    policy = mcbatch.improve(mcbatch.run("logs", action="action"), min_episodes=1)
    as_returned = mcbatch.run("logs", policy=policy)
    assert mcbatch.run("logs", policy=policy.to_pandas())["value"].to_pylist() == pytest.approx(as_returned["value"].to_pylist())


def test_notes_are_logged(caplog: pytest.LogCaptureFixture) -> None:
    shard = mcbatch.run(BLACKJACK, shard="0/2")
    for look in (mcbatch.show, lambda result: mcbatch.diff(result, result)):
        caplog.clear()
        look(shard)
        assert "holds 1 of 2 shards" in caplog.text


def test_errors() -> None:
    with pytest.raises(mcbatch.UsageError, match="unknown flag: --gama") as usage:
        mcbatch.run(THREE_EPISODES, gama=0.9)
    assert usage.value.exit_code == 2
    with pytest.raises(mcbatch.DataError) as data:
        mcbatch.run(THREE_EPISODES, truncated="step == 3")
    copy = pickle.loads(pickle.dumps(data.value))
    assert (copy.exit_code, copy.findings[0]["flag"]) == (3, "on-truncated")
    with pytest.raises(TypeError, match="LazyFrame"):
        mcbatch.run(pl.LazyFrame(THREE_EPISODES))


def children() -> list[int]:
    return [int(pid) for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()]


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the command in /proc")
@pytest.mark.parametrize(
    ("to_command", "number", "error"),
    [
        (True, signal.SIGTERM, mcbatch.Interrupted),
        (True, signal.SIGKILL, mcbatch.SystemFailure),
        (False, signal.SIGINT, KeyboardInterrupt),
    ],
)
def test_signals(to_command: bool, number: int, error: type[BaseException]) -> None:
    def send() -> None:
        while not any(Path("logs").glob("*")):  # the command has begun to write
            time.sleep(0.01)
        os.kill(children()[0] if to_command else os.getpid(), number)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts without it
    threading.Thread(target=send, daemon=True).start()
    with pytest.raises(error):
        mcbatch.simulate("gridworld", episodes=3_000_000, output="logs")
    assert children() == []
    if number != signal.SIGKILL:
        assert list(Path("logs").glob("*")) == []


def test_the_manual() -> None:
    Path("testdata").symlink_to(ROOT / "testdata")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "python.md").read_text(), re.DOTALL)
    assert blocks
    names: dict[str, Any] = {}
    exec("\n".join(blocks), names)
    names.clear()
