"""Says how pyarrow reads Parquet files, for the Go tests to compare with.

usage: leaves.py IN_DIR OUT_DIR

For each file that pyarrow can read, NAME.json lists each leaf column's values, and NAME.arrow holds the table.
"""

import json
import struct
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq


def paths(kind: pa.DataType) -> Iterator[tuple[int, ...]]:
    """Yields, for each leaf, the child to take in each struct above it."""
    if pa.types.is_map(kind):
        yield from paths(pa.struct([kind.key_field, kind.item_field]))
    elif pa.types.is_struct(kind):
        yield from ((i, *rest) for i, field in enumerate(kind) for rest in paths(field.type))
    elif pa.types.is_nested(kind):
        yield from paths(kind.value_type)
    else:
        yield ()


def spell(scalar: pa.Scalar, path: tuple[int, ...]) -> object:
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(kind):
        return spell(scalar[path[0]], path[1:])
    if pa.types.is_nested(kind):
        return [spell(element, path) for element in scalar.values]
    value: Any = scalar.value if pa.types.is_temporal(kind) else scalar.as_py()
    if pa.types.is_floating(kind):
        return "NaN" if value != value else struct.pack(">d", value).hex()
    if isinstance(value, str | bytes):
        return (value.encode() if isinstance(value, str) else value).hex()
    return format(value, "f") if isinstance(value, Decimal) else str(int(value))


if __name__ == "__main__":
    out = Path(sys.argv[2])
    for file in Path(sys.argv[1]).glob("*.parquet*"):
        try:
            table = pq.ParquetFile(file).read()
        except (OSError, pa.ArrowException):
            continue
        leaves = [[spell(row, path) for row in column] for column in table.columns for path in paths(column.type)]
        (out / f"{file.name}.json").write_text(json.dumps(leaves))
        feather.write_feather(table, out / f"{file.name}.arrow")
