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
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from . import errors
from ._files import ArrowStream, write_arrow, write_parquet

Location: TypeAlias = str | os.PathLike[str]
Input: TypeAlias = Location | ArrowStream | Sequence[Location | ArrowStream]
Value: TypeAlias = Location | bool | int | float | timedelta | ArrowStream
Flag: TypeAlias = Value | Iterable[Value] | Mapping[str, Value] | None
Summary: TypeAlias = dict[str, Any]
Done: TypeAlias = subprocess.CompletedProcess[bytes]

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
    done = _execute(command, inputs, {**flags, "json": True, "quiet": True})
    return _summary(done, done.stdout)


def printed_table(command: str, inputs: Sequence[Input], flags: Mapping[str, Flag]) -> pa.Table:
    """Run a command that prints a table."""
    done = _execute(command, inputs, {**flags, "format": "arrow", "json": False})
    _check(done, b"")
    if done.stderr:
        _log.warning("%s", _message(done))
    return pa.ipc.open_stream(done.stdout).read_all()


def written_table(command: str, inputs: Sequence[Input], flags: Mapping[str, Flag]) -> pa.Table:
    """Run a command that writes a table, and return that with the summary in its metadata."""
    folder = tempfile.TemporaryDirectory(prefix="mcbatch-")
    try:
        document = Path(folder.name, "summary.json")
        document.touch()  # a command with wrong flags writes none
        done = _execute(command, inputs, {**flags, "json": True, "quiet": True, "exchange": folder.name})
        summary = _summary(done, document.read_bytes())
        table = pa.ipc.open_stream(done.stdout).read_all() if done.stdout else pa.table({})
        table = table.replace_schema_metadata({SUMMARY_KEY: json.dumps(summary)})
    except BaseException:
        folder.cleanup()
        raise
    _results[id(table)] = folder
    weakref.finalize(table, lambda key: _results.pop(key).cleanup(), id(table))
    return table


def _result_of(table: ArrowStream) -> Path | None:
    folder = _results.get(id(table))
    return next(Path(folder.name).glob("result.parquet"), None) if folder else None


def _execute(command: str, inputs: Sequence[Input], flags: Mapping[str, Flag]) -> Done:
    with tempfile.TemporaryDirectory(prefix="mcbatch-") as folder, tempfile.TemporaryFile() as stderr:
        files = (Path(folder, f"table-{n}") for n in itertools.count(1))
        words = [str(binary()), command]
        for name, flag in flags.items():
            words += [f"--{name.rstrip('_').replace('_', '-')}={text}" for text in _spell_flag(flag, files)]
        words += ["--", *_spell_inputs(command, inputs, files)]
        # With one pipe, the output is read into one buffer, which a table then uses without a copy.
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr) as process:
            assert process.stdout is not None
            try:
                stdout = process.stdout.read()
                process.wait()
            except BaseException:
                process.terminate()  # unlike kill, this lets it remove its temporary files
                process.stdout.close()
                process.wait()
                raise
        stderr.seek(0)
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr.read())


def _summary(done: Done, document: bytes) -> Summary:
    """Parse the JSON of a command that has succeeded, and log its notes."""
    _check(done, document)
    summary: Summary = json.loads(document)
    notes = summary.get("notes") if isinstance(summary, dict) else None  # show prints a list of rows
    for note in notes or []:
        _log.warning("%s", note)
    return summary


def _check(done: Done, document: bytes) -> None:
    """Raise the error of a command that has failed, with the findings in its JSON."""
    if done.returncode == 0:
        return
    try:
        findings = json.loads(document).get("findings")
    except ValueError:  # it printed no JSON, or was cut short
        findings = None
    raise errors.for_exit_code(done.returncode, _message(done) or f"mcbatch was ended by signal {-done.returncode}", findings)


def _message(done: Done) -> str:
    return done.stderr.decode(errors="replace").strip().removeprefix("batch: ")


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
        case str() | os.PathLike():
            return [os.fspath(flag)]
        case ArrowStream():
            return [str(_result_of(flag) or write_parquet(flag, next(files).with_suffix(".parquet")))]
        case Mapping():
            return [f"{name}={text}" for name, value in flag.items() for text in _spell_flag(value, files)]
        case Iterable():
            return [text for value in flag for text in _spell_flag(value, files)]
    return [str(flag)]
