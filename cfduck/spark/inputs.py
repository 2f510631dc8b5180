"""Validate the input DataFrames' columns, and partition their rows by user."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import Column, DataFrame, functions, types

from cfduck.errors import CfduckError, Parameter
from cfduck.load.cleaning import resolve_event_weights
from cfduck.load.scripts import run_scoped
from cfduck.options import Weights
from cfduck.spark.exchange import MessageRDD, get_task_thread_count
from cfduck.spark.task import TaskConfig, open_task
from cfduck.storage.database import Database
from cfduck.storage.sql_text import literal

CHUNK_ROWS = 1_000_000
MAX_KINDS = 1000


@dataclass(frozen=True)
class ColumnType:
    """The Spark types that a column accepts, and the Arrow type that it is converted to."""

    description: str
    spark_types: tuple[type, ...]
    arrow_type: pa.DataType


ID = ColumnType("text or whole numbers", (types.StringType, types.IntegralType), pa.string())
NUMBER = ColumnType("numbers", (types.NumericType,), pa.float64())
TIME = ColumnType(
    "timestamps or dates", (types.TimestampType, types.TimestampNTZType, types.DateType), pa.timestamp("us")
)

# Each column's type and its default when absent. user_id and movie_id are required.
TABLE_SCHEMAS: dict[str, dict[str, tuple[ColumnType, object]]] = {
    "ratings": {
        "user_id": (ID, None),
        "movie_id": (ID, None),
        "rating": (NUMBER, None),
        "rated_at": (TIME, None),
    },
    "events": {
        "user_id": (ID, None),
        "movie_id": (ID, None),
        "happened_at": (TIME, None),
        "kind": (ID, "purchase"),
        "quantity": (NUMBER, 1),
        "order_id": (ID, None),
        "returned": (NUMBER, 0),
    },
}


def has_column(frame: DataFrame, *names: str) -> bool:
    return any(column.lower() in names for column in frame.columns)


def is_event_log(frame: DataFrame) -> bool:
    """Return whether `frame` has a column specific to events, and none specific to ratings."""
    return has_column(frame, *TABLE_SCHEMAS["events"].keys() - TABLE_SCHEMAS["ratings"]) and not has_column(
        frame, "rating", "rated_at"
    )


def normalize_tables(ratings: DataFrame | None, events: DataFrame | None) -> dict[str, DataFrame]:
    frames = {name: rows for name, rows in (("ratings", ratings), ("events", events)) if rows is not None}
    if not frames:
        raise CfduckError(
            t"Specify the ratings, {Parameter('events')} or both.",
            code="missing_argument",
            parameter="ratings",
        )
    return {name: _normalize_columns(rows, name) for name, rows in frames.items()}


def _normalize_columns(frame: DataFrame, table: str) -> DataFrame:
    """Select and cast the columns of `table`.

    An unknown column together with a missing one is an error, because it is probably a misspelling.
    """
    expected, actual = TABLE_SCHEMAS[table], {field.name.lower(): field for field in frame.schema.fields}
    missing, unknown = [name for name in expected if name not in actual], actual.keys() - expected
    if (
        {"user_id", "movie_id"}.intersection(missing)
        or (missing and unknown)
        or len(actual) < len(frame.columns)
    ):
        raise CfduckError(
            f"The {table} have the columns {', '.join(frame.columns)}. On Spark they must be user_id, movie_id "
            f"and any of {', '.join(list(expected)[2:])}. Rename or drop the others.",
            code="invalid_input",
            parameter=table,
            value=frame.columns,
        )
    columns: list[Column] = []
    for name, (column_type, default) in expected.items():
        is_present = name in actual and not isinstance(actual[name].dataType, types.NullType)
        if is_present and not isinstance(actual[name].dataType, column_type.spark_types):
            raise CfduckError(
                f"The column {name} of the {table} has the type {actual[name].dataType.simpleString()}. "
                f"On Spark it must hold {column_type.description}.",
                code="invalid_input",
                parameter=table,
                value=name,
            )
        column = frame[actual[name].name] if is_present else functions.lit(default)
        if column_type is TIME:
            column = column if is_present else column.cast("date")
        else:  # Casting through string turns the float 4.1 into the double 4.1.
            column = column.cast("string") if column_type is ID else column.cast("string").cast("double")
        columns.append(column.alias(name))
    return frame.select(columns)


def store_kinds(db: Database, events: DataFrame | None, weights: Weights) -> None:
    """Store the weight of each kind of event, as a load would."""
    run_scoped(db, "load/store/reset_events", deletes_events=False)
    if events is None:
        return
    kinds = [row.kind for row in events.select("kind").distinct().limit(MAX_KINDS + 1).collect()]
    if len(kinds) > MAX_KINDS:
        raise CfduckError(
            f"The column kind of the events has over {MAX_KINDS:,} distinct values. Check that it holds "
            "event kinds.",
            code="limit_exceeded",
            parameter="events",
        )
    db.execute(t"create temp view cf_cleaned as select unnest({kinds}::varchar[]) as kind, null as problem")
    for (kind,) in db.execute(
        "select kind from cf_cleaned "
        "where kind is distinct from nullif(cf_internal.normalize_kind(kind), '') or kind is null"
    ):
        raise CfduckError(
            f"An event has the kind {literal(kind)}. "
            "On Spark a kind is letters and digits in lower case, such as view.",
            code="invalid_rows",
            parameter="events",
            value=kind,
        )
    resolve_event_weights(db, weights, "purchase")
    db.run_script("load/store/kinds")


def partition_by_user(frame: DataFrame, table: str, config: Broadcast[TaskConfig]) -> MessageRDD:
    """Convert normalized rows to messages, partitioned by user_id, or by order_id for guests."""
    encoded = frame.mapInArrow(partial(_encode_chunks, table, config), "partition_index int, content binary")
    return encoded.rdd.map(lambda row: (row.partition_index, (f"cf_sent_{table}", bytes(row.content))))


def _encode_chunks(
    table: str, config: Broadcast[TaskConfig], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    # The cast converts zoned timestamps to UTC.
    schema = pa.schema(
        [(name, column_type.arrow_type) for name, (column_type, _) in TABLE_SCHEMAS[table].items()]
    )
    with open_task(config.value, -1, get_task_thread_count(), []) as task:
        for chunk in _group_batches(batches):
            task.db.connection.register("cf_chunk", pa.Table.from_batches(chunk).cast(schema, safe=True))
            task.send_by_hash("cf_chunk", "coalesce(user_id, order_id)" if table == "events" else "user_id")
            for partition_index, (_, content) in task.drain_messages():
                yield pa.record_batch(
                    {"partition_index": pa.array([partition_index], pa.int32()), "content": [content]}
                )


def _group_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    chunk: list[pa.RecordBatch] = []
    for batch in batches:
        chunk.append(batch)
        if sum(map(len, chunk)) >= CHUNK_ROWS:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
