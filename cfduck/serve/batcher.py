"""Request batching: concurrent requests with the same key are processed by one call in a worker thread."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

from cfduck.errors import CfduckError, InboxError
from cfduck.serve.in_flight import InFlightCounter

MAX_BATCH_SIZE = 64
WAIT_FRACTION = 0.5
"""The maximum time that a batch waits for more requests, as a fraction of the mean batch duration."""
MAX_WAIT_SECONDS = 0.04


class _QueuedRequest[Item, Result](NamedTuple):
    item: Item
    future: asyncio.Future[Result]


class Batcher[Key: Hashable, Item, Result]:
    def __init__(
        self,
        process_batch: Callable[[Key, Sequence[Item]], Sequence[Result]],
        executor: Executor,
        in_flight: InFlightCounter | None = None,
        split_size: int = MAX_BATCH_SIZE,
    ) -> None:
        """With `in_flight`, a batch waits briefly for other active clients, since much of its cost is fixed.

        A batch of more than `split_size` requests is halved, to use two cores.
        """
        self._process_batch, self._executor, self._in_flight, self._split_size = (
            process_batch,
            executor,
            in_flight,
            split_size,
        )
        self._mean_seconds = 0.0
        self._queues: dict[Key, deque[_QueuedRequest[Item, Result]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def submit(self, key: Key, item: Item) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        if key not in self._queues:
            self._queues[key] = deque()
            task = asyncio.create_task(self._drain_queue(key))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._queues[key].append(_QueuedRequest(item, future))
        return await future

    async def _drain_queue(self, key: Key) -> None:
        queue = self._queues[key]
        try:
            while queue:
                deadline = time.monotonic() + min(WAIT_FRACTION * self._mean_seconds, MAX_WAIT_SECONDS)
                while (
                    self._in_flight
                    and len(queue) < min(self._in_flight.recent_peak, MAX_BATCH_SIZE)
                    and time.monotonic() < deadline
                ):
                    await asyncio.sleep(0.001)
                start = time.monotonic()
                await self._run_batch(key, [queue.popleft() for _ in range(min(len(queue), MAX_BATCH_SIZE))])
                self._mean_seconds += (time.monotonic() - start - self._mean_seconds) / 4
        finally:
            del self._queues[key]

    async def _run_batch(self, key: Key, batch: list[_QueuedRequest[Item, Result]]) -> None:
        if len(batch) > self._split_size:
            await self._run_halves(key, batch)
            return
        items = [request.item for request in batch]
        try:
            results = await asyncio.get_running_loop().run_in_executor(
                self._executor, self._process_batch, key, items
            )
        except Exception as error:
            is_request_error = isinstance(error, CfduckError) and not isinstance(error, InboxError)
            if len(batch) > 1 and is_request_error:  # Bisect, so that only the invalid request fails.
                await self._run_halves(key, batch)
                return
            for request in batch:
                if not request.future.done():
                    request.future.set_exception(error)
            return
        for request, result in zip(batch, results, strict=True):
            if not request.future.done():
                request.future.set_result(result)

    async def _run_halves(self, key: Key, batch: list[_QueuedRequest[Item, Result]]) -> None:
        half = len(batch) // 2
        await asyncio.gather(self._run_batch(key, batch[:half]), self._run_batch(key, batch[half:]))
