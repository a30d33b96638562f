"""An error for each exit code."""

from typing import Any


class Error(Exception):
    """A command failed. The message is what it printed."""

    exit_code: int
    findings: list[dict[str, Any]]
    """What stopped a run, each with the flag and the choices that would settle it. Only a DataError has any."""


class SystemFailure(Error):
    """Exit code 1, or death by a signal: storage or the system failed. It is worth a retry."""


class UsageError(Error):
    """Exit code 2: an argument is wrong."""


class DataError(Error):
    """Exit code 3: the data is wrong, or needs a choice."""


class Interrupted(Error):
    """Exit code 130: the command was told to stop."""


def for_exit_code(code: int, message: str, findings: list[dict[str, Any]] | None = None) -> Error:
    """Make the error of an exit code."""
    error = {2: UsageError, 3: DataError, 130: Interrupted}.get(code, SystemFailure)(message)
    error.exit_code = code
    error.findings = findings or []
    return error
