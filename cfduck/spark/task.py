"""A Spark task: a private DuckDB database with the rows that were sent to its partition.

Rows are transferred as table chunks: a table name and the bytes of a Parquet file.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from cfduck.errors import CfduckError
from cfduck.model import fit
from cfduck.storage.database import Database
from cfduck.storage.session import ENABLE_PERFECT_HASH_AGGREGATE
from cfduck.storage.sql_text import literal, quote_path
from cfduck.storage.writer import Writer

ERROR_NOTE_PREFIX = "cfduck error fields: "

TableChunk = tuple[str, bytes]
Message = tuple[int, TableChunk]
"""A destination partition index and a chunk. The driver's index is the partition count."""


@dataclass(frozen=True)
class TaskConfig:
    """The state that is broadcast to every task."""

    database_bytes: bytes
    """A cfduck database file with the settings and no ratings."""
    partition_count: int
    memory: str
    broadcast_chunks: list[TableChunk] = field(default_factory=list)
    variables: Mapping[str, object] = field(default_factory=dict)


class Task:
    def __init__(self, db: Database, directory: Path, partition_index: int, partition_count: int) -> None:
        self.db, self.directory, self.partition_index, self.partition_count = (
            db,
            directory,
            partition_index,
            partition_count,
        )
        self.received_tables: set[str] = set()
        self._outbox: list[tuple[int, str, Path]] = []
        self._path_counter = itertools.count()

    def receive_chunks(self, chunks: Iterable[TableChunk]) -> set[str]:
        """Write `chunks` to disk, create a temporary view for each table name, and return the names."""
        files: dict[str, list[str]] = {}
        for name, content in chunks:
            path = self._allocate_path()
            path.write_bytes(content)
            files.setdefault(name, []).append(quote_path(path))
        for name, paths in files.items():
            self.db.execute(
                f"create or replace temp view {name} as "
                f"from read_parquet([{', '.join(paths)}], hive_partitioning := false)"
            )
        return set(files)

    def sum_by_key(self, name: str, key: str) -> None:
        """Replace the received view `name` with a table of its sums, grouped by `key`."""
        self.db.execute(
            f"create temp table cf_summed as from {name} limit 0; insert into cf_summed by name "
            f"select {key}, sum(columns(* exclude ({key}))) from {name} group by all; "
            f"drop view {name}; alter table cf_summed rename to {name}"
        )

    def send_rows(self, name: str, destination: object, query: str | None = None) -> None:
        """Send each row of `query`, or of the table `name`, to the partition that `destination` evaluates to."""
        query, directory = query or f"from {name}", self._allocate_path()
        self.db.execute(
            f"copy (select *, ({destination})::integer as cf_partition from ({query})) to {literal(directory)} "
            "(format parquet, partition_by cf_partition)"
        )
        self._outbox += [(int(path.parent.name.split("=")[1]), name, path) for path in directory.glob("*/*")]
        if self.partition_index == 0:  # Send the schema, for partitions that receive no rows.
            empty_path = self._allocate_path()
            self.db.execute(f"copy (from ({query}) limit 0) to {literal(empty_path)} (format parquet)")
            targets = (
                [self.partition_count] if destination == self.partition_count else range(self.partition_count)
            )
            self._outbox += [(partition_index, name, empty_path) for partition_index in targets]

    def send_by_hash(self, name: str, key: str, query: str | None = None) -> None:
        self.send_rows(name, f"hash({key}) % {self.partition_count}", query)

    def send_to_self(self, *names: str) -> None:
        """Send tables to this partition's next task."""
        for name in names:
            self.send_rows(name, self.partition_index)

    def send_to_driver(self, *names: str) -> None:
        for name in names:
            self.send_rows(name, self.partition_count)

    def drain_messages(self) -> Iterator[Message]:
        """Yield the messages sent since the last call, and delete their files."""
        outbox, self._outbox = self._outbox, []
        for partition_index, name, path in outbox:
            yield partition_index, (name, path.read_bytes())
        for path in {path for _, _, path in outbox}:
            path.unlink()

    def _allocate_path(self) -> Path:
        return self.directory / str(next(self._path_counter))


@contextmanager
def _add_error_fields() -> Iterator[None]:
    """Spark passes only a traceback's text to the driver, so add the error's fields to that as JSON."""
    try:
        yield
    except CfduckError as error:
        fields = {
            "message": str(error),
            "code": error.code,
            "parameter": error.parameter,
            "value": error.value,
        }
        error.add_note(ERROR_NOTE_PREFIX + json.dumps(fields, default=str))
        raise


@contextmanager
def open_task(
    config: TaskConfig, partition_index: int, threads: int, chunks: Iterable[TableChunk]
) -> Iterator[Task]:
    with _add_error_fields(), TemporaryDirectory(prefix="cfduck-") as directory:
        path = Path(directory, "task.duckdb")
        path.write_bytes(config.database_bytes)
        with closing(Writer(path, memory=config.memory, threads=threads)) as db, db.acquire_connection():
            if db.has_overlay or db.fetch_scalar("select version()") != config.variables["duckdb"]:
                raise CfduckError(
                    "An executor's version of cfduck or DuckDB differs from the driver's. Install the same "
                    "versions on both.",
                    code="unsupported_version",
                )
            db.execute("pragma disable_checkpoint_on_shutdown")  # The file is deleted after the task.
            task = Task(db, Path(directory), partition_index, config.partition_count)
            broadcast_names = task.receive_chunks(config.broadcast_chunks)
            task.received_tables = task.receive_chunks(chunks)
            if "cf_spark_fit" in broadcast_names:
                db.execute("insert into cf_internal.spark_rating_stats from cf_spark_fit")
            db.execute(ENABLE_PERFECT_HASH_AGGREGATE)
            fit.run_stages(db, fit.SETUP)
            db.set_variables(
                **config.variables, partition_index=partition_index, partition_count=config.partition_count
            )
            yield task
