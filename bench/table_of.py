"""Writes a folder of Parquet files as a table, with the library of that format, which scripts/tool.sh installs.

usage: table_of.py delta|iceberg FOLDER ROOT
"""

import sys
from pathlib import Path

import pyarrow.parquet as pq

kind, folder, root = sys.argv[1:]
days = sorted(Path(folder).iterdir())
if kind == "delta":
    from deltalake import write_deltalake

    for day in days:
        write_deltalake(root, pq.read_table(day), mode="append")
else:
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("bench", uri="sqlite://", warehouse=f"file://{root}")
    catalog.create_namespace("db")
    table = catalog.create_table("db.log", pq.read_schema(days[0]), location=f"file://{root}")
    for day in days:
        table.append(pq.read_table(day))
