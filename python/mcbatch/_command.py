"""Turns a call into a command line, and runs it."""

import functools
import importlib.metadata
import itertools
import json
import logging
import os
import subprocess
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, TypeAlias

import pyarrow as pa

from . import errors
from ._files import ArrowStream, write_arrow, write_parquet

Location: TypeAlias = str | os.PathLike[str]
Input: TypeAlias = Location | ArrowStream | Sequence[Location | ArrowStream]
Value: TypeAlias = Location | bool | int | float | timedelta | ArrowStream
Flag: TypeAlias = Value | Sequence[Value] | Mapping[str, Value] | None
Summary: TypeAlias = dict[str, Any]

SUMMARY_KEY = b"mcbatch.summary"

_log = logging.getLogger("mcbatch")

# The commands whose arguments are results, and not logs.
_READ_RESULTS = {"show", "merge", "improve", "diff", "report"}

# A table lacks what merging and comparing need, so its temporary result is kept for as long as it lives. The key is its id.
_results: dict[int, "tempfile.TemporaryDirectory[str]"] = {}


@functools.cache
def binary() -> Path:
    """Return the path of the program that the wheel installed."""
    distribution = importlib.metadata.distribution("mcbatch")
    recorded = [str(file) for file in distribution.files or [] if file.name == "mcbatch"]
    for file in ["bin/mcbatch", *recorded]:  # pip install --target puts it in the first, and records another
        path = Path(str(distribution.locate_file(file)))
        if path.is_file():
            return path.resolve()
    raise errors.for_exit_code(1, "the program mcbatch is missing; install the wheel again")


def call(command: str, *inputs: Input, **flags: Flag) -> Summary:
    """Run any command, and return the JSON that it prints. With an output, no table is loaded."""
    with tempfile.TemporaryFile() as stdout:
        _execute(command, inputs, {**flags, "json": True, "quiet": True}, stdout)
        document: Summary = json.load(stdout)
    for note in document.get("notes") or []:
        _log.warning("%s", note)
    return document


def printed_table(command: str, inputs: Sequence[Input], flags: Mapping[str, Flag]) -> pa.Table:
    """Run a command that prints a table."""
    with tempfile.TemporaryFile() as stdout:
        note = _execute(command, inputs, {**flags, "format": "arrow", "json": False}, stdout)
        if note:
            _log.warning("%s", note)
        return pa.ipc.open_stream(stdout).read_all()


def written_table(command: str, inputs: Sequence[Input], flags: Mapping[str, Flag]) -> pa.Table:
    """Run a command that writes a table, and return that with the summary in its metadata."""
    folder = tempfile.TemporaryDirectory(prefix="mcbatch-")
    try:
        summary = call(command, *inputs, **flags, exchange=folder.name)
        copy = Path(folder.name, "table.arrow")
        with pa.OSFile(str(copy)) as file:
            table = pa.ipc.open_stream(file).read_all().replace_schema_metadata({SUMMARY_KEY: json.dumps(summary)})
        copy.unlink()
    except BaseException:
        folder.cleanup()
        raise
    _results[id(table)] = folder
    weakref.finalize(table, lambda key: _results.pop(key).cleanup(), id(table))
    return table


def _result_of(table: ArrowStream) -> Path | None:
    folder = _results.get(id(table))
    return next(Path(folder.name).glob("result.parquet"), None) if folder else None


def _execute(command: str, inputs: Sequence[Input], flags: Mapping[str, Flag], stdout: IO[bytes]) -> str:
    """Run a command, rewind its output, and return what it printed to stderr."""
    with tempfile.TemporaryDirectory(prefix="mcbatch-") as folder:
        files = (Path(folder, f"table-{n}") for n in itertools.count(1))
        words = [str(binary()), command]
        for name, flag in flags.items():
            words += [f"--{name.rstrip('_').replace('_', '-')}={text}" for text in _spell_flag(flag, files)]
        words += ["--", *_spell_inputs(command, inputs, files)]
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE) as process:
            try:
                _, stderr = process.communicate()
            except BaseException:
                process.terminate()  # unlike kill, this lets it remove its temporary files
                process.communicate()
                raise
    stdout.seek(0)
    code = process.returncode
    message = stderr.decode(errors="replace").strip().removeprefix("batch: ")
    if code != 0:
        raise errors.for_exit_code(code, message or f"mcbatch was ended by signal {-code}", _findings(stdout))
    return message


def _findings(stdout: IO[bytes]) -> list[dict[str, Any]]:
    try:
        return list(json.load(stdout).get("findings", []))
    except ValueError:  # it printed no JSON, or was cut short
        return []


def _spell_inputs(command: str, inputs: Sequence[Input], files: Iterator[Path]) -> Iterator[str]:
    for item in inputs:
        if isinstance(item, str | os.PathLike):
            yield os.fspath(item)
        elif isinstance(item, list | tuple):
            yield from _spell_inputs(command, item, files)
        elif not isinstance(item, ArrowStream):
            raise TypeError(f"an input must be a path or a table that exports an Arrow stream, not {type(item).__name__}")
        elif command not in _READ_RESULTS:
            yield str(write_arrow(item, next(files).with_suffix(".arrow")))
        elif result := _result_of(item):
            yield str(result)
        else:
            message = f"{command} takes the path of a result, or a table just as mcbatch returned it from a call without output="
            raise errors.for_exit_code(2, message)


def _spell_flag(flag: Flag, files: Iterator[Path]) -> list[str]:
    """Return a text for each time that the flag is given."""
    match flag:
        case None:
            return []
        case bool():
            return [str(flag).lower()]
        case timedelta():
            return [f"{flag.total_seconds():f}s"]
        case os.PathLike():
            return [os.fspath(flag)]
        case ArrowStream():
            return [str(_result_of(flag) or write_parquet(flag, next(files).with_suffix(".parquet")))]
        case Mapping():
            return [f"{name}={text}" for name, value in flag.items() for text in _spell_flag(value, files)]
        case list() | tuple():
            return [text for value in flag for text in _spell_flag(value, files)]
    return [str(flag)]
