"""Run a function in every partition. Spark shuffles the messages between tasks, and reruns lost tasks."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce

from pyspark import RDD, Accumulator, Broadcast, SparkContext, TaskContext

from cfduck.spark.task import Message, TableChunk, Task, TaskConfig, open_task
from cfduck.storage.sql_text import literal

TaskFunction = Callable[[Task], None]
MessageRDD = RDD[Message]


@dataclass(frozen=True)
class StageMetrics:
    name: str
    seconds: float
    bytes_shuffled: int


class Exchange:
    """The driver's interface to Spark. `driver` receives the tables that tasks send to the driver."""

    def __init__(self, context: SparkContext, driver: Task, config: TaskConfig) -> None:
        self.context, self.driver, self.config = context, driver, config
        self.metrics: list[StageMetrics] = []
        self._shuffled_bytes = context.accumulator(0)
        self._broadcast_tables: dict[str, bytes] = {}
        self._broadcasts: list[Broadcast[TaskConfig]] = []

    def close(self) -> None:
        for broadcast in self._broadcasts:
            broadcast.destroy()

    def broadcast_table(self, name: str, query: str | None = None) -> None:
        """Broadcast the driver's table `name`, or the result of `query`, to all later tasks."""
        path = self.driver.directory / "shared"
        self.driver.db.execute(f"copy ({query or f'from {name}'}) to {literal(path)} (format parquet)")
        self._broadcast_tables[name] = path.read_bytes()

    def set_variables(self, **variables: object) -> None:
        """Set SQL variables in all later tasks."""
        self.config = replace(self.config, variables={**self.config.variables, **variables})

    def reset_database(self, database_bytes: bytes) -> None:
        """Replace the database file of all later tasks, and clear the broadcast tables."""
        self.config, self._broadcast_tables = replace(self.config, database_bytes=database_bytes), {}

    def broadcast_config(self) -> Broadcast[TaskConfig]:
        self._broadcasts.append(
            self.context.broadcast(
                replace(self.config, broadcast_chunks=list(self._broadcast_tables.items()))
            )
        )
        return self._broadcasts[-1]

    @contextmanager
    def measure_stage(self, name: str) -> Iterator[None]:
        """Report progress as `name`, and record the block's duration and shuffled bytes."""
        self.driver.db.progress(name, 0, 0)
        start, initial_bytes = time.perf_counter(), self._shuffled_bytes.value
        yield
        self.metrics.append(
            StageMetrics(name, time.perf_counter() - start, self._shuffled_bytes.value - initial_bytes)
        )

    def run_tasks(self, function: TaskFunction, *messages: MessageRDD) -> MessageRDD:
        """Run `function` on each partition's `messages`, and shuffle its output."""
        return self.shuffle_messages(self.map_partitions(function, *messages))

    def map_partitions(self, function: TaskFunction, *messages: MessageRDD) -> MessageRDD:
        # The messages are already partitioned, so this causes no shuffle.
        joined = reduce(RDD.union, messages).partitionBy(self.config.partition_count + 1, int)
        return joined.mapPartitionsWithIndex(partial(_run_task, function, self.broadcast_config()))

    def shuffle_messages(self, outgoing: MessageRDD) -> MessageRDD:
        messages = outgoing.map(partial(_count_bytes, self._shuffled_bytes)).partitionBy(
            self.config.partition_count + 1, int
        )
        self.driver.receive_chunks(
            self.context.runJob(messages, _extract_chunks, [self.config.partition_count])
        )
        return messages


def get_task_thread_count() -> int:
    context = TaskContext.get()
    return int(context.cpus()) if context else 1


def _run_task(
    function: TaskFunction, config: Broadcast[TaskConfig], partition_index: int, messages: Iterable[Message]
) -> Iterator[Message]:
    if partition_index < config.value.partition_count:
        with open_task(
            config.value, partition_index, get_task_thread_count(), _extract_chunks(messages)
        ) as task:
            function(task)
            yield from task.drain_messages()
    else:
        # Spark reuses a Python worker only if it has consumed all its input. A new one imports cfduck again.
        deque(messages, maxlen=0)


def _extract_chunks(messages: Iterable[Message]) -> Iterator[TableChunk]:
    return (chunk for _, chunk in messages)


def _count_bytes(byte_count: Accumulator[int], message: Message) -> Message:
    byte_count.add(len(message[1][1]))
    return message
