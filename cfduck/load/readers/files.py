"""Resolve a path to regular files on disk. Handles directories, zip, gzip, zstd, pipes and encodings."""

import codecs
import gzip
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from dataclasses import dataclass
from io import Reader
from pathlib import Path, PurePosixPath

lazy from charset_normalizer import from_path

from cfduck.errors import CfduckError, Parameter
from cfduck.storage.handles import is_duckdb_file
from cfduck.storage.sql_text import is_utf8, quote_path

STANDARD_INPUT = Path("-")
MAX_LINE_BYTES = 2_000_000
# Decompression-bomb limit. Typical data compresses about 5:1, and sparse wide-format data 100:1.
MAX_UNPACKED_RATIO = 200
UNPACKED_BYTES_ALLOWANCE = 100_000_000
DECOMPRESSION_ERRORS = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    zstd.ZstdError,
    EOFError,
    NotImplementedError,
    RuntimeError,
)
DECOMPRESSORS_BY_MAGIC = {b"\x1f\x8b": gzip.GzipFile, b"\x28\xb5\x2f\xfd": zstd.ZstdFile}
# Conventional file names in a directory or a zip archive.
FILE_NAMES_BY_ROLE = {
    "ratings": ("ratings.csv", "ratings.dat", "u.data", "rating.csv", "ratings.parquet"),
    "movies": ("movies.csv", "movies.dat", "u.item", "movie.csv", "movies.parquet"),
    "links": ("links.csv", "link.csv"),
    "watched": ("watched.csv",),
}


def check_unpacked_size(name: str, size: int, archive_path: Path) -> None:
    if size > UNPACKED_BYTES_ALLOWANCE + MAX_UNPACKED_RATIO * archive_path.stat().st_size:
        raise CfduckError(
            f"{name} unpacks to more than the limit of {MAX_UNPACKED_RATIO} times its size plus "
            f"{UNPACKED_BYTES_ALLOWANCE // 10**6} MB. If that is expected, unpack it and load its contents.",
            code="limit_exceeded",
        )


@dataclass(frozen=True)
class File:
    name: str
    """The display name, for messages."""
    path: Path

    def read_prefix(self, byte_count: int) -> bytes:
        if is_duckdb_file(self.path) or is_sqlite_file(self.path):
            raise CfduckError(
                f"{self.name} is a database.",
                code="invalid_file",
                hint=t"Load from one with {Parameter('from_', self.name)} and {Parameter('table', 'TABLE')}.",
            )
        with self.path.open("rb") as stream:
            return stream.read(byte_count)

    def starts_with(self, magic: bytes) -> bool:
        return self.read_prefix(len(magic)) == magic

    def read_first_line(self) -> bytes:
        return self.read_prefix(10_000).partition(b"\n")[0].strip()


def is_sqlite_file(path: Path) -> bool:
    if not path.is_file() or is_duckdb_file(path):
        return False
    with path.open("rb") as stream:
        return stream.read(16) == b"SQLite format 3\0"


def create_temp_path(temp_directory: Path, suffix: str = "") -> Path:
    return Path(tempfile.mkdtemp(dir=temp_directory)) / f"file{suffix}"


def has_member(source: Path, role: str) -> bool:
    """Return whether the directory `source` has a file with a conventional name for `role`."""
    return any(
        PurePosixPath(name).name.lower().removesuffix(".gz") in FILE_NAMES_BY_ROLE[role]
        for name in _list_files(source)
    )


def locate_files(source: Path, temp_directory: Path, role: str) -> dict[str, File]:
    """Return the files in `source` by role. A single file is assigned `role`."""
    if source != STANDARD_INPUT and not source.exists():
        raise CfduckError(f"There is no file {source}.", code="not_found", parameter=role, value=str(source))
    try:
        if source != STANDARD_INPUT and source.is_dir():
            names = _select_members(source, _list_files(source), role)
            return {
                member_role: _unpack_file(
                    _ensure_regular_file(source / name, temp_directory), temp_directory, member_role
                )[member_role]
                for member_role, name in names.items()
            }
        return _unpack_file(_ensure_regular_file(source, temp_directory), temp_directory, role)
    except DECOMPRESSION_ERRORS as error:
        raise CfduckError(
            f"{source.name} cannot be unpacked: {str(error).splitlines()[0]}.",
            code="invalid_file",
            parameter=role,
            value=str(source),
        ) from error


def _list_files(source: Path) -> list[str]:
    return [
        path.relative_to(source).as_posix()
        for path in (*source.glob("*"), *source.glob("*/*"))
        if path.is_file()
    ]


def _ensure_regular_file(source: Path, temp_directory: Path) -> File:
    """Return a rereadable file with a UTF-8 path, as DuckDB requires, copying `source` if necessary."""
    if source == STANDARD_INPUT:
        return File("stdin", _write_temp_file(_iter_chunks(sys.stdin.buffer), temp_directory))
    file = File(source.name.encode(errors="replace").decode(), source.resolve())
    if source.is_file() and (is_utf8(file.path) or is_duckdb_file(source)):
        return file
    with source.open("rb") as stream:
        return File(file.name, _write_temp_file(_iter_chunks(stream), temp_directory))


def _unpack_file(file: File, temp_directory: Path, role: str) -> dict[str, File]:
    files_by_role = {role: file}
    if file.starts_with(b"PK\x03\x04"):
        with zipfile.ZipFile(file.path) as archive:
            member_names = [
                name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
            ]
            check_unpacked_size(file.name, sum(member.file_size for member in archive.infolist()), file.path)
            if "xl/workbook.xml" not in member_names:
                members = (
                    {role: member_names[0]}
                    if len(member_names) == 1
                    else _select_members(Path(file.name), member_names, role)
                )
                files_by_role = {
                    member_role: File(
                        name, _write_temp_file(_iter_chunks(archive.open(name)), temp_directory)
                    )
                    for member_role, name in members.items()
                }
    for member_role, member in files_by_role.items():
        for magic, open_compressed in DECOMPRESSORS_BY_MAGIC.items():
            if member.starts_with(magic):
                with open_compressed(member.path) as stream:
                    files_by_role[member_role] = member = File(
                        member.name, _write_temp_file(_iter_chunks(stream), temp_directory, archive=file)
                    )
                break
        # An xlsx workbook is also a zip archive, so the same limit applies.
        if member != file and member.starts_with(b"PK\x03\x04"):
            with zipfile.ZipFile(member.path) as workbook:
                check_unpacked_size(file.name, sum(part.file_size for part in workbook.infolist()), file.path)
    return files_by_role


def _select_members(source: Path, member_names: list[str], role: str) -> dict[str, str]:
    """Select the least deeply nested file for `role`, and the other recognized files in its directory."""

    def find_paths(member_role: str) -> list[PurePosixPath]:
        paths = map(PurePosixPath, sorted(member_names))
        return [
            path for path in paths if path.name.lower().removesuffix(".gz") in FILE_NAMES_BY_ROLE[member_role]
        ]

    if not find_paths(role):
        raise CfduckError(
            f"{source.absolute().name} contains none of {', '.join(FILE_NAMES_BY_ROLE[role])}. Specify the file "
            "itself, or a pattern such as *.csv.",
            code="invalid_file",
            parameter=role,
            value=str(source),
        )
    depth = min(len(path.parts) for path in find_paths(role))
    primary_path, *other_paths = [path for path in find_paths(role) if len(path.parts) == depth]
    if other_paths:
        raise CfduckError(
            f"{source.absolute().name} contains both {primary_path} and {other_paths[0]}. Specify the one to read.",
            code="ambiguous_input",
            parameter=role,
            value=str(source),
        )
    return {
        member_role: str(path)
        for member_role in FILE_NAMES_BY_ROLE
        for path in find_paths(member_role)
        if path.parent == primary_path.parent
    }


def _iter_chunks(stream: Reader[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(1 << 20), b"")


def render_line_reader(path: Path) -> str:
    """Return a read_csv call that yields each line of `path` in the column `line`."""
    return (
        f"read_csv({quote_path(path)}, columns = {{'line': 'varchar'}}, compression = 'none', "
        "delim = chr(1), quote = '', escape = '', header = false, auto_detect = false, strict_mode = false, "
        "hive_partitioning = false)"
    )


def _write_temp_file(chunks: Iterator[bytes], temp_directory: Path, archive: File | None = None) -> Path:
    path = create_temp_path(temp_directory)
    with path.open("wb") as stream:
        for chunk in chunks:
            if archive:
                check_unpacked_size(archive.name, stream.tell() + len(chunk), archive.path)
            stream.write(chunk)
    return path


def convert_to_utf8(file: File, temp_directory: Path, has_lines: bool) -> tuple[File, int]:
    """Return `file` as UTF-8, transcoded if necessary, and its line count.

    `has_lines=False` disables the line length limit, because a JSON array may be one long line.
    """
    line_count, is_text = _scan_text(file, has_lines)
    if is_text:
        return file, line_count
    match = from_path(file.path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise CfduckError(
            f"{file.name} is not a table: it is not text in UTF-8, UTF-16 or Windows-1252.",
            code="invalid_file",
        )
    recoded = File(file.name, create_temp_path(temp_directory))
    recoded.path.write_bytes(match.output())
    return recoded, _scan_text(recoded, has_lines)[0]


def _scan_text(file: File, has_lines: bool) -> tuple[int, bool]:
    """Return the line count and whether `file` is UTF-8 text, in one pass. Raise at the first overlong line."""
    decoder, is_text, line_count, line_length = codecs.getincrementaldecoder("utf-8")(), True, 0, 0
    with file.path.open("rb") as stream:
        while chunk := stream.read(MAX_LINE_BYTES // 8):
            if b"\0\0\0\0" in chunk:
                raise CfduckError(f"{file.name} is not a table: it is a binary file.", code="invalid_file")
            line_count += chunk.count(b"\n")
            last_break = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            line_length = len(chunk) - last_break - 1 + (line_length if last_break < 0 else 0)
            if has_lines and line_length > MAX_LINE_BYTES:
                raise CfduckError(
                    f"{file.name}, line {line_count + 1}: the line is longer than the limit of 2 MB.",
                    code="limit_exceeded",
                )
            try:
                is_text = is_text and "\0" not in decoder.decode(chunk)
            except UnicodeDecodeError:
                is_text = False
    return line_count + (line_length > 0), is_text and not decoder.getstate()[0]
