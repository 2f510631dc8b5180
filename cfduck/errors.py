"""The exceptions that cfduck raises, and the translation of DuckDB's errors into them."""

import errno
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from string.templatelib import Template, convert
from typing import NamedTuple

lazy import duckdb

DISK_FULL = "The disk is full. Free some space, or put the database, the output and TMPDIR on a larger disk."
DETAIL_PREFIX = "\nDETAIL: "
"""Separates an SQL error's message from its fields, which cf_internal.raise_error appends as JSON."""

# DuckDB's message for a locked file, on POSIX and on Windows.
_LOCKED = re.compile(
    'Could not set lock on file "(.*?)"|Cannot open file "(.*?)".*(?:used by another process|already open in)',
    flags=re.DOTALL,
)
# A password in a URL, whose two slashes pathlib may have collapsed, or in a connection parameter.
_PASSWORD = re.compile(
    r"(\b[a-z][\w+.-]+:/+[^\s:/@]*:(?=\S*@)|\b(?:password|pwd|token|secret)=)(?:(?<=:)\S*(?=@)|'[^']*'|[^\s&;]+)",
    flags=re.IGNORECASE,
)


class Parameter(NamedTuple):
    """A parameter in a message, by its Python name, with an optional example value. Each interface formats it."""

    name: str
    value: object = None


type ParameterFormatter = Callable[[Parameter], str]
type Message = str | Template


def format_python_parameter(parameter: Parameter) -> str:
    return parameter.name if parameter.value is None else f"{parameter.name}={parameter.value!r}"


class CfduckError(Exception):
    """An error that the user can correct. Its message never contains a password.

    `code` is one of those in docs/errors.md. `parameter` and `value` are the argument that caused it, if there is one.
    A message is a string, or a t-string with a `Parameter` wherever it names one. `hint` is advice that applies only
    to someone with access to the database file, such as a command to run.
    """

    code = "invalid_input"

    def __init__(
        self,
        message: Message,
        *,
        code: str | None = None,
        parameter: str | None = None,
        value: object = None,
        hint: Message = "",
    ) -> None:
        self._message, self._hint = _split_message(message), _split_message(hint)
        self.code, self.parameter = code or self.code, parameter
        self.value = _redact_passwords(value) if isinstance(value, str) else value
        super().__init__(self.format_message())

    def format_message(
        self, format_parameter: ParameterFormatter = format_python_parameter, *, has_hint: bool = True
    ) -> str:
        """The message, with each parameter spelled by `format_parameter`."""
        separator = "\n" if any("\n" in part for part in self._message if isinstance(part, str)) else " "
        parts = [*self._message, separator, *self._hint] if has_hint and self._hint else self._message
        return _redact_passwords(
            "".join(format_parameter(part) if isinstance(part, Parameter) else part for part in parts)
        )

    def extend_message(self, text: str) -> None:
        self._message.append(text)
        self.args = (self.format_message(),)


class NoRowsError(CfduckError):
    """An input has no rows."""

    code = "no_rows"


class ReadOnlyError(CfduckError):
    """A write was attempted through a read-only connection."""

    code = "read_only"


class FileLockedError(CfduckError):
    """Another process holds the database file's lock."""

    code = "file_locked"


class InboxError(CfduckError):
    """The inbox could not be read or written."""

    code = "inbox_unavailable"


class InboxUnreachableError(InboxError):
    """The inbox's database server is down, or cannot be reached."""


class InboxFullError(InboxError):
    """The inbox's disk is full. Nothing was stored."""

    code = "disk_full"


class TimedOutError(CfduckError):
    """A query exceeded its timeout, or was interrupted."""

    code = "timeout"


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise a DuckDB error as a CfduckError, or as the KeyboardInterrupt that caused it."""
    try:
        yield
    except duckdb.Error as error:
        raise _translate_duckdb_error(str(error)) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def create_missing_database_error(path: Path, parameter: str = "path", hint: str = "") -> CfduckError:
    return CfduckError(
        f"There is no database {path}.", code="not_found", parameter=parameter, value=str(path), hint=hint
    )


def translate_os_error(error: OSError) -> CfduckError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return CfduckError(DISK_FULL, code="disk_full")
    return CfduckError(f"{error.filename or 'A file'}: {error.strerror or error}.", code="io_error")


def describe_os_error(error: OSError) -> str:
    return str(translate_os_error(error))


def join_messages(separator: str, messages: Iterable[Message]) -> Template:
    """Like str.join, but it preserves each Parameter."""
    joined = t""
    for index, message in enumerate(messages):
        joined += t"{separator if index else ''}{message}"
    return joined


def _redact_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1***", text)


def _split_message(message: Message) -> list[str | Parameter]:
    if isinstance(message, str):
        return [message] if message else []
    parts: list[str | Parameter] = []
    for part in message:
        if isinstance(part, str):
            parts.append(part)
        elif isinstance(part.value, Parameter):
            parts.append(part.value)
        elif isinstance(part.value, Template):
            parts += _split_message(part.value)
        else:
            parts.append(format(convert(part.value, part.conversion), part.format_spec))
    return [part for part in parts if part != ""]


def _translate_duckdb_error(duckdb_message: str) -> CfduckError:
    """DuckDB has no error codes, so its own errors are classified here, and only here, by their text."""
    message = re.sub(r"^[A-Za-z ]+ Error: ", "", duckdb_message)
    if DETAIL_PREFIX + '{"code":' in message:
        return _decode_sql_error(message)
    # After a Ctrl-C, Python's signal handler raises KeyboardInterrupt instead.
    if duckdb_message.startswith("INTERRUPT"):
        return TimedOutError("The query exceeded max_execution_time, or another thread interrupted it.")
    if re.search("No space left|File too large|quota exceeded|max_temp_directory_size", message):
        return CfduckError(DISK_FULL, code="disk_full")
    if re.search("^Out of Memory|failed to (allocate|pin)|could not allocate", duckdb_message):
        return CfduckError(
            "Out of memory.",
            code="out_of_memory",
            hint=t"Raise {Parameter('memory')}, or lower {Parameter('threads')}.",
        )
    if locked := _LOCKED.search(message):
        holder = re.search(r"\(PID \d+\)", message)
        return FileLockedError(
            f"{locked[1] or locked[2]} is open in another program{f' {holder[0]}' if holder else ''}, "
            "such as a DuckDB shell. Close that, and try again."
        )
    if wal := re.search('WAL file "(.*?)": WAL does not match', message):
        return CfduckError(
            f"{wal[1]} is the write-ahead log of another database that had this name, left by a writer that was "
            "killed. Move it away to open this database. It holds that writer's last changes, so keep it "
            "beside the old file if you still have that.",
            code="wal_mismatch",
            hint="To swap databases safely, use: cfduck publish",
        )
    if "different configuration than existing connections" in message:
        return CfduckError(
            "This program already has that file open in another way: with another read_only, or with a config. "
            "Close that connection, or open both with the same configuration.",
            code="configuration_conflict",
        )
    message = re.sub(r"\s*\n\nLINE \d+:.*", "", message, flags=re.DOTALL)
    return ReadOnlyError(message) if "read-only mode" in message else CfduckError(message, code="sql_error")


def _decode_sql_error(text: str) -> CfduckError:
    """Decode the output of cf_internal.raise_error. A message that starts with the parameter's name refers to it."""
    message, _, detail = text.rpartition(DETAIL_PREFIX)
    fields = json.JSONDecoder().raw_decode(detail)[0]
    parameter, hint = fields["parameter"], fields["hint"] or ""
    message = message.removesuffix(hint).rstrip()
    examples = [
        t"For example: {Parameter(name, tuple(value) if isinstance(value, list) else value)}"
        for name, value in (fields.pop("example", None) or {}).items()
    ]
    is_named = parameter and message.startswith(f"{parameter} ")
    return CfduckError(
        t"{Parameter(parameter)}{message.removeprefix(parameter)}" if is_named else message,
        **fields | {"hint": join_messages(" ", filter(None, [hint, *examples]))},
    )
