"""Runs statements side by side, within a connection's `parallel` and a run's deadline."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Generic, Self, TypeVar

from tablewatch.warehouses.base import Warehouse
from tablewatch.warehouses.errors import OutOfTime, QueryFailed

_SECONDS_TO_STOP = 5

Job = TypeVar("Job")
T = TypeVar("T")


class QueryPool(Generic[Job, T]):
    """Iterating gives each job as it ends, with its result or its `QueryFailed`.

    Jobs may be added meanwhile. Any other failure is raised, and cancels the rest.
    """

    def __init__(self, warehouse: Warehouse[Any], deadline: float | None) -> None:
        self._warehouse = warehouse
        self._deadline = deadline
        self._threads = ThreadPoolExecutor(warehouse.options.parallel)
        self._delayed: list[tuple[float, Job, Callable[[], T]]] = []
        self._started: dict[Future[T], Job] = {}
        self._ended = SimpleQueue[Future[T]]()
        self._connection_error: BaseException | None = None

    def add(self, job: Job, work: Callable[[], T], delay: float = 0) -> None:
        """A job takes up no thread during its delay."""
        if delay:
            self._delayed.append((monotonic() + delay, job, work))
            self._delayed.sort(key=lambda delayed: delayed[0])
        else:
            future = self._threads.submit(self._do, work)
            self._started[future] = job
            future.add_done_callback(self._ended.put)

    def __len__(self) -> int:
        """How many jobs are yet to be given."""
        return len(self._started) + len(self._delayed)

    def __iter__(self) -> Iterator[tuple[Job, T | QueryFailed]]:
        while self:
            while self._delayed and self._delayed[0][0] <= monotonic():
                self.add(*self._delayed.pop(0)[1:])
            try:
                future = self._ended.get(timeout=self._longest_wait())
            except Empty:
                if self._is_late():
                    self._warehouse.cancel()
                    for job in [*self._started.values(), *(job for _, job, _ in self._delayed)]:
                        yield job, OutOfTime()
                    return
                continue
            job = self._started.pop(future)
            error = future.exception()
            yield job, error if isinstance(error, QueryFailed) else future.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        # A cancellation that arrives just before its statement starts is lost, so it is repeated.
        give_up = monotonic() + _SECONDS_TO_STOP
        while (busy := [f for f in self._started if not f.done()]) and monotonic() < give_up:
            self._warehouse.cancel()
            wait(busy, timeout=0.1)

    def _longest_wait(self) -> float | None:
        times = [due for due, _, _ in self._delayed[:1]]
        if self._deadline is not None:
            times.append(self._deadline)
        return max(min(times) - monotonic(), 0) if times else None

    def _is_late(self) -> bool:
        return self._deadline is not None and monotonic() >= self._deadline

    def _do(self, work: Callable[[], T]) -> T:
        if self._connection_error:
            raise self._connection_error
        if self._is_late():
            raise OutOfTime
        try:
            return work()
        except QueryFailed:
            raise
        except Exception as error:
            self._connection_error = error
            raise


def each(
    warehouse: Warehouse[Any], work: Callable[[Job], T], jobs: Iterable[Job]
) -> list[T | QueryFailed]:
    """The outcomes, in the jobs' order. One job's `QueryFailed` does not stop the others."""
    with QueryPool[int, T](warehouse, None) as pool:
        for place, job in enumerate(jobs):
            pool.add(place, partial(work, job))
        outcomes = dict(pool)
    return [outcomes[place] for place in range(len(outcomes))]


def all_of(warehouse: Warehouse[Any], work: Callable[[Job], T], jobs: Iterable[Job]) -> list[T]:
    """Like `each`, but raises the first `QueryFailed`."""
    results = []
    for outcome in each(warehouse, work, jobs):
        if isinstance(outcome, QueryFailed):
            raise outcome
        results.append(outcome)
    return results


def within(deadline: float | None, warehouse: Warehouse[Any], work: Callable[[], T]) -> T:
    """Does one piece of work, and cancels its statements at the deadline."""
    if deadline is None:
        return work()
    with QueryPool[None, T](warehouse, deadline) as pool:
        pool.add(None, work)
        ((_, result),) = pool
    if isinstance(result, QueryFailed):
        raise result
    return result
