"""Writes tables in memory to files that the binary can read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, runtime_checkable

import pyarrow as pa

# A batch is what one worker reads at a time.
BATCH_ROWS = 1 << 17


@runtime_checkable
class ArrowStream(Protocol):
    """A table of pyarrow, Polars, DuckDB, pandas or any other library that exports an Arrow stream."""

    def __arrow_c_stream__(self, requested_schema: None = None) -> object: ...


def write_arrow(data: ArrowStream, path: Path) -> Path:
    """Write a log a batch at a time, without compression."""
    batches = pa.RecordBatchReader.from_stream(data)
    schema = pa.schema([_without_views(field) for field in batches.schema], batches.schema.metadata)
    # Only the file format is read in parallel, but only a stream may change a dictionary between batches.
    has_dictionary = any(pa.types.is_dictionary(t) for field in schema for t in _nested_types(field.type))
    new_writer = pa.ipc.new_stream if has_dictionary else pa.ipc.new_file
    with new_writer(str(path), schema) as writer:
        for batch in batches:
            for start in range(0, batch.num_rows, BATCH_ROWS):
                writer.write_batch(batch.slice(start, BATCH_ROWS).cast(schema))
    return path


def write_parquet(data: ArrowStream, path: Path) -> Path:
    """Write a table for a flag, such as a policy."""
    import pyarrow.parquet as pq  # slow to import, and seldom needed

    pq.write_table(pa.table(data), path)
    return path


def _nested_types(t: pa.DataType) -> Iterator[pa.DataType]:
    yield t
    for i in range(t.num_fields):
        yield from _nested_types(t.field(i).type)


def _without_views(field: pa.Field) -> pa.Field:
    """Give Polars' texts a plain type. Each slice of a view would be written with all of the column's bytes."""
    t = field.type
    if pa.types.is_string_view(t):
        t = pa.large_string()
    elif pa.types.is_binary_view(t):
        t = pa.large_binary()
    elif pa.types.is_struct(t):
        t = pa.struct([_without_views(member) for member in t])
    elif pa.types.is_large_list(t):
        t = pa.large_list(_without_views(t.value_field))
    elif pa.types.is_fixed_size_list(t):
        t = pa.list_(_without_views(t.value_field), t.list_size)
    return field.with_type(t)
