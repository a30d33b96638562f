"""Changes a table step by step, with deltalake or pyiceberg. After each step it writes the rows that the same
library reads from the table to TWIN, prints the step's name, and waits for a line on its input.

usage: tables.py delta|iceberg FOLDER TWIN     (the table's root is FOLDER/db/log)
       tables.py example ROOT                  (testdata/shop, a Delta table for the docs)
"""

import random
import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

Steps = Iterator[tuple[str, pa.Table]]


def night(day: int) -> pa.Table:
    """Whole episodes of one day, in two regions. A null one starts on day 4, as deltalake cannot vacuum it."""
    rng = random.Random(day)
    regions = ["north east", "s/w=50%", None][: 3 if day >= 4 else 2]
    rows = []
    for episode in range(100 * day, 100 * day + 60):
        start = datetime(2026, 3, day, tzinfo=UTC) + timedelta(minutes=rng.randrange(1400))
        region, user, length = rng.choice(regions), rng.randrange(10), rng.randint(1, 6)
        for step in range(length):
            row = {"episode_id": episode, "step": step, "ts": start + timedelta(seconds=step), "region": region, "user": user}
            rows.append(row | {"page": {"name": rng.choice("abc")}, "reward": rng.randrange(8), "terminated": step == length - 1})
    return pa.Table.from_pylist(rows)


def with_bonus(rows: pa.Table) -> pa.Table:
    return rows.append_column("bonus", pa.array([100] * len(rows)))


def delta(folder: str) -> Steps:
    from deltalake import DeltaTable, write_deltalake

    root = f"{folder}/db/log"

    def rows() -> pa.Table:
        return DeltaTable(root).to_pyarrow_table()

    write_deltalake(root, night(1).slice(0, 0), partition_by=["region"])
    for day in 1, 2, 3:
        write_deltalake(root, night(day), mode="append")
        yield f"append {day}", rows()
    DeltaTable(root).create_checkpoint()
    yield "checkpoint", rows()
    DeltaTable(root).optimize.compact()
    yield "compaction", rows()
    DeltaTable(root).delete('"user" = 3')
    yield "delete", rows()
    DeltaTable(root).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)
    write_deltalake(root, with_bonus(night(4)), mode="append", schema_mode="merge")
    yield "vacuum, and append with a new column", rows()
    DeltaTable(root).create_checkpoint()
    DeltaTable(root).delete("region = 'north east'")
    yield "delete a partition", rows()


def iceberg(folder: str) -> Steps:
    from pyiceberg.catalog.sql import SqlCatalog
    from pyiceberg.types import LongType

    catalog = SqlCatalog("test", uri=f"sqlite:///{folder}/catalog.sqlite", warehouse=f"file://{folder}")
    catalog.create_namespace("db")
    table = catalog.create_table("db.log", night(1).schema, location=f"file://{folder}/db/log")
    with table.update_spec() as spec:
        spec.add_identity("region")
    for day in 1, 2, 3:
        table.append(night(day))
        yield f"append {day}", table.scan().to_arrow()
    table.overwrite(table.scan().to_arrow())
    yield "compaction", table.scan().to_arrow()
    table.delete("user = 3")
    yield "delete", table.scan().to_arrow()
    with table.update_schema() as schema:
        schema.add_column("bonus", LongType())
    table.append(with_bonus(night(4)))
    yield "append with a new column", table.scan().to_arrow()
    for old, new in ("user", "spare"), ("reward", "user"), ("spare", "reward"):
        with table.update_schema() as schema:
            schema.rename_column(old, new)
    yield "swap the names of two columns", table.scan().to_arrow()
    table.delete("region is null")
    yield "delete a partition", table.scan().to_arrow()


def example(root: str) -> None:
    from deltalake import DeltaTable, write_deltalake

    for day, users, rewards in ("2026-03-01", ["s1", "s2"], [0, 4, 0, 0]), ("2026-03-02", ["s3", "bot"], [0, 8, 0, 100]):
        rows = {"session_id": [user for user in users for _ in range(2)], "state": ["home", "cart"] * 2, "reward": rewards}
        write_deltalake(root, pa.table(rows | {"day": [date.fromisoformat(day)] * 4}), mode="append", partition_by=["day"])
    DeltaTable(root).create_checkpoint()
    DeltaTable(root).delete("session_id = 'bot'")


def follow(writer: str, folder: str, twin: str) -> None:
    for name, rows in {"delta": delta, "iceberg": iceberg}[writer](folder):
        pq.write_table(rows if "bonus" in rows.column_names else rows.append_column("bonus", pa.nulls(len(rows))), twin)
        print(name, flush=True)
        sys.stdin.readline()


if __name__ == "__main__":
    if sys.argv[1] == "example":
        example(sys.argv[2])
    else:
        follow(*sys.argv[1:])
