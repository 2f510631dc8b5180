"""The server's key: the argument, else CFDUCK_KEY, else a generated one in FILE.key."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cfduck.errors import CfduckError, create_missing_database_error

KEY_VARIABLE = "CFDUCK_KEY"
MIN_KEY_BYTES = 32
"""The key signs customers' tokens with HS256, which needs a key as long as its hash."""


def get_key_path(database: Path) -> Path:
    return Path(f"{database.resolve()}.key")


def get_configured_key() -> str | None:
    """Return CFDUCK_KEY, or None if it is unset or empty."""
    return os.environ.get(KEY_VARIABLE) or None


def resolve_key(database: Path, key: str | None = None) -> str:
    """Return the validated key for `database`. The key file is created if it is needed and missing."""
    if key is not None:
        return _validate_key(key, "key")
    if configured_key := get_configured_key():
        return _validate_key(configured_key, KEY_VARIABLE)
    if not database.is_file():
        raise create_missing_database_error(database)
    path = get_key_path(database)
    try:
        if not path.exists():
            _create_key_file(path, database)
        return _validate_key(_read_key_file(path), f"The key in {path}")
    except OSError as error:
        raise CfduckError(
            f"Cannot use the key file {path}: {error.strerror}. Make it accessible, or set {KEY_VARIABLE}.",
            code="invalid_key",
        ) from error


def _create_key_file(path: Path, database: Path) -> None:
    """Hard-link a complete file into place, so that concurrent processes all read the first one's key."""
    with TemporaryDirectory(prefix=".cfduck-", dir=path.parent) as directory:
        temporary_path = Path(directory, "key")
        temporary_path.touch(0o600)
        with temporary_path.open("w", encoding="ascii") as file:
            file.write(f"{secrets.token_hex(MIN_KEY_BYTES)}\n")
            file.flush()
            os.fsync(file.fileno())
        if os.name == "posix" and os.geteuid() == 0:
            # After "sudo cfduck key", a service that runs as the database's owner must be able to read it.
            with suppress(PermissionError):
                os.chown(temporary_path, database.stat().st_uid, -1)
        with suppress(FileExistsError):
            path.hardlink_to(temporary_path)


def _read_key_file(path: Path) -> str:
    key = path.read_text(encoding="utf-8", errors="surrogateescape").strip()
    if os.name == "posix" and (mode := path.stat().st_mode & 0o777) & 0o077:
        raise CfduckError(
            f"The key file {path} has mode {mode:o}, which gives other users access.",
            code="invalid_key",
            hint="Run chmod 600 on it, or delete it to generate a new key.",
        )
    return key


def _validate_key(key: str, source: str) -> str:
    if not key.isprintable() or key != key.strip():
        raise CfduckError(
            f"{source} must be printable text with no leading or trailing whitespace.", code="invalid_key"
        )
    if (byte_count := len(key.encode())) < MIN_KEY_BYTES:
        raise CfduckError(
            f"{source} must be at least {MIN_KEY_BYTES} bytes; got {byte_count}.",
            code="invalid_key",
            hint=f"Generate one with: openssl rand -hex {MIN_KEY_BYTES}",
        )
    return key
