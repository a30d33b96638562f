"""Writes one log with pyarrow, DuckDB and Polars, in each codec and page version, and reads results with each.

usage: writers.py write DIR
       writers.py seed FILE    (testdata/encodings.parquet, which the fuzzer starts from)
       writers.py read RESULT...
"""

import itertools
import sys
import uuid
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq

ROWS = 20_000


def log() -> pa.Table:
    """Each key column spells the same 50 states, and the nulls of `spare` shift the pages."""
    rng = np.random.default_rng(0)
    state = rng.integers(0, 50, ROWS)
    states = state.tolist()
    index = np.arange(ROWS)
    return pa.table(
        {
            "episode_id": [f"episode-{i // 40}" for i in range(ROWS)],
            "step": (index % 40).astype(np.int16),
            "reward": [Decimal(int(cents)) / 100 for cents in rng.integers(-500, 500, ROWS)],
            "spare": pa.array(rng.normal(size=ROWS), mask=rng.random(ROWS) < 0.3),
            "terminated": index % 40 == 39,
            "hashed": (state * 2654435761 % 2**32 - 2**31).astype(np.int32),
            "unsigned": state.astype(np.uint64) + np.uint64(2**64 - 50),
            "tiny": (state + 200).astype(np.uint8),
            "single": (state / 10).astype(np.float32),
            "text": [f"{s:03}" for s in states],
            "binary": [bytes([0, s, 0]) for s in states],
            "money": pa.array([Decimal(s - 25) * 10**20 / 4 for s in states], pa.decimal128(38, 2)),
            "day": [date(1969, 12, 1) + timedelta(days=s) for s in states],
            "clock": [time(1, s) for s in states],
            "instant": pa.array(state * 1_000_000, pa.timestamp("us", "UTC")),
            "vector": [[s, -s] for s in states],
            "nested": [{"x": s // 7, "y": str(s % 7)} for s in states],
            "uuid": pa.array([uuid.UUID(int=s << 100).bytes for s in states], pa.uuid()),
        }
    )


def write_encodings(table: pa.Table, path: Path) -> None:
    encodings = {"hashed": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY", "episode_id": "DELTA_LENGTH_BYTE_ARRAY"}
    encodings |= {"single": "BYTE_STREAM_SPLIT", "money": "DELTA_BYTE_ARRAY", "terminated": "RLE"}
    options = {"compression": "none", "store_schema": False, "write_statistics": False}
    pq.write_table(table, path, use_dictionary=["tiny", "vector.list.element"], column_encoding=encodings, **options)


def write(folder: Path) -> None:
    table = log()
    for codec, version in itertools.product(["none", "snappy", "gzip", "brotli", "lz4", "zstd"], [1, 2]):
        path = folder / f"pyarrow-{codec}-{version}.parquet"
        pq.write_table(table, path, compression=codec, data_page_version=f"{version}.0", row_group_size=7000, data_page_size=4096)
        codec = codec.replace("none", "uncompressed")
        path = folder / f"duckdb-{codec}-{version}.parquet"
        duckdb.from_arrow(table).query("log", f"copy log to '{path}' (compression '{codec}', parquet_version V{version})")
        if version == 1:
            pl.DataFrame(table).write_parquet(folder / f"polars-{codec}.parquet", compression=codec)  # type: ignore[arg-type]
    duckdb.from_arrow(table).query(
        "log", f"copy log to '{folder}/duckdb-deltas.parquet' (parquet_version V2, dictionary_size_limit 1)"
    )
    pq.write_table(
        table, folder / "pyarrow-fallback.parquet", dictionary_pagesize_limit=64, write_batch_size=8, write_page_checksum=True
    )
    pq.write_table(table, folder / "pyarrow-int96.parquet", use_deprecated_int96_timestamps=True, store_decimal_as_integer=True)
    write_encodings(table, folder / "pyarrow-encodings.parquet")
    for codec in ["uncompressed", "lz4", "zstd"]:
        feather.write_feather(table, folder / f"pyarrow-{codec}.feather", compression=codec, chunksize=3000)
    pl.DataFrame(table).with_columns(pl.col("text").cast(pl.Categorical)).write_ipc(folder / "polars.arrow")
    with pa.ipc.new_stream(folder / "pyarrow.arrows", table.schema) as stream:
        stream.write_table(table, max_chunksize=5000)


def read(path: str) -> None:
    """Prints the rows and the total count, once all three agree on every cell."""
    table = pq.read_table(path)
    duckdb.execute("set arrow_lossless_conversion = " + str("uuid" in table.column_names))
    for name, other in [("duckdb", duckdb.read_parquet(path).to_arrow_table()), ("polars", pl.read_parquet(path).to_arrow())]:
        if not other.cast(table.schema).equals(table):
            sys.exit(f"{name} and pyarrow disagree on {path}")
    print(len(table), sum(table["count"].to_pylist()))


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]))
    elif sys.argv[1] == "seed":
        write_encodings(log().slice(0, 12), Path(sys.argv[2]))
    else:
        for result in sys.argv[2:]:
            read(result)
