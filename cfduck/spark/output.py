"""The output directory, on any Hadoop file system. It is replaced only after a complete write."""

import io
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from cfduck.errors import CfduckError, Parameter
from cfduck.spark.exchange import MessageRDD

MARKER_FILE = "_cfduck"
"""An empty file that marks a directory as cfduck's. Parquet readers ignore names with a leading underscore."""
OUTPUT_FILE_PATTERN = re.compile(
    rf"part-.*\.parquet|{MARKER_FILE}|_SUCCESS|_(started|committed)_\d+|\.DS_Store"
)


class OutputDirectory:
    def __init__(self, spark: SparkSession, name: str) -> None:
        jvm: Any = spark._jvm
        self.spark, self.name, self._make_path = spark, name, jvm.org.apache.hadoop.fs.Path
        hadoop_path = self._make_path(str(Path(name).resolve()) if Path(name).is_symlink() else name)
        self.file_system = hadoop_path.getFileSystem(spark._jsc.hadoopConfiguration())
        self.path = self.file_system.makeQualified(hadoop_path)

    def validate_contents(self) -> None:
        """Raise if the path contains anything other than the output of a previous run."""
        if not self.file_system.exists(self.path):
            return
        if not self.file_system.getFileStatus(self.path).isDirectory():
            raise CfduckError(
                t"{Parameter('output')} must be a directory; {self.name} is a file.",
                code="invalid_input",
                parameter="output",
                value=self.name,
            )
        names = [entry.getPath().getName() for entry in self.file_system.listStatus(self.path)]
        if names and not (MARKER_FILE in names and all(map(OUTPUT_FILE_PATTERN.fullmatch, names))):
            raise CfduckError(
                t"{self.name} has files that cfduck did not write. Choose a dedicated directory for "
                t"{Parameter('output')}.",
                code="data_loss",
                parameter="output",
                value=self.name,
            )

    @contextmanager
    def replace_contents(self, lists: MessageRDD, schema: pa.Schema) -> Iterator[None]:
        """Write `lists` to a staging directory, and swap it in if the block succeeds."""
        staging = self._make_path(self.path.getParent(), f".cfduck-{uuid.uuid4().hex[:12]}")
        new_path, old_path = self._make_path(staging, "new"), self._make_path(staging, "old")
        try:
            self.file_system.mkdirs(staging)
            if self.file_system.exists(self.path):
                self.file_system.setPermission(
                    staging, self.file_system.getFileStatus(self.path).getPermission()
                )
            chunks = self.spark.createDataFrame(lists.map(lambda message: (message[1][1],)), "content binary")
            chunks.mapInArrow(_decode_chunks, from_arrow_schema(schema)).write.parquet(new_path.toString())
            self.file_system.create(self._make_path(new_path, MARKER_FILE)).close()
            self.validate_contents()
            yield
            if self.file_system.exists(self.path):
                self.file_system.setPermission(
                    new_path, self.file_system.getFileStatus(self.path).getPermission()
                )
                self._rename_path(self.path, old_path)
            self._rename_path(new_path, self.path)
        finally:
            if self.file_system.exists(old_path) and not self.file_system.exists(self.path):
                self._rename_path(old_path, self.path)
            self.file_system.delete(staging, True)

    def _rename_path(self, source: Any, target: Any) -> None:
        if not self.file_system.rename(source, target):
            raise CfduckError(
                f"Could not rename {source.toString()} to {target.toString()}.", code="io_error"
            )


def _decode_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for content in batch.column("content"):
            yield from pq.ParquetFile(io.BytesIO(content.as_py())).iter_batches()
