"""Turn logs of episodes into tables of state values, by Monte Carlo prediction.

Each function runs the command of its name, and `mcbatch COMMAND --help` lists its flags.

An input is a path, a glob, an s3:// URL, a table that exports an Arrow stream, or a list of these.
A keyword is a flag: `on_truncated="drop"` is `--on-truncated drop`, and `lambda_` is `--lambda`.
A list repeats a flag, a dict repeats it as NAME=VALUE, and None leaves it out.

    table = mcbatch.run("logs", gamma=0.99)
    mcbatch.summary(table)["episodes"]["counted"]
"""

import importlib.metadata
import json

import pyarrow as pa

from ._command import SUMMARY_KEY, Flag, Input, Summary, binary, call, printed_table, written_table
from ._files import ArrowStream
from .errors import DataError, Error, Interrupted, SystemFailure, UsageError

__version__ = importlib.metadata.version("mcbatch")

__all__ = [
    "ArrowStream",
    "DataError",
    "Error",
    "Flag",
    "Input",
    "Interrupted",
    "Summary",
    "SystemFailure",
    "UsageError",
    "annotate",
    "binary",
    "call",
    "diff",
    "evaluate",
    "improve",
    "inspect",
    "merge",
    "report",
    "run",
    "show",
    "simulate",
    "summary",
    "update",
]


def run(*logs: Input, **flags: Flag) -> pa.Table:
    """Compute a table of values from logs."""
    return written_table("run", logs, flags)


def update(*logs: Input, **flags: Flag) -> pa.Table:
    """Bring the result at `output` up to date with the logs, and return its table."""
    return written_table("update", logs, flags)


def merge(*results: Input, **flags: Flag) -> pa.Table:
    """Add up the results of shards or nights."""
    return written_table("merge", results, flags)


def annotate(*logs: Input, **flags: Flag) -> pa.Table:
    """Give each step its return, its value and its advantage."""
    return written_table("annotate", logs, flags)


def improve(q: Input, /, **flags: Flag) -> pa.Table:
    """Make a policy from action values."""
    return written_table("improve", [q], flags)


def diff(*results: Input, **flags: Flag) -> pa.Table:
    """Test which values differ between an old and a new result or, with `by` and `against`, between the segments of one."""
    return written_table("diff", results, flags)


def show(result: Input, /, **flags: Flag) -> pa.Table:
    """Load the table of a file that mcbatch wrote."""
    return printed_table("show", [result], flags)


def inspect(*logs: Input, **flags: Flag) -> Summary:
    """Say what a log holds, and how to run it."""
    return call("inspect", *logs, **flags)


def evaluate(*logs: Input, **flags: Flag) -> Summary:
    """Estimate what a policy would earn, from logs of another."""
    return call("evaluate", *logs, **flags)


def report(*results: Input, **flags: Flag) -> Summary:
    """Write a result as one HTML page at `output`."""
    return call("report", *results, **flags)


def simulate(environment: str, /, **flags: Flag) -> Summary:
    """Write a log of random-walk, gridworld or blackjack to the folder `output`."""
    return call("simulate", environment, **flags)


def summary(table: pa.Table) -> Summary:
    """Return the summary of the command that computed a table: its settings, its counts and its notes."""
    metadata = table.schema.metadata or {}
    if SUMMARY_KEY not in metadata:
        raise ValueError("this table has no summary; for a stored result, use call('show', path, settings=True)")
    document: Summary = json.loads(metadata[SUMMARY_KEY])
    return document
