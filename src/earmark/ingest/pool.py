"""Runs one function's batches on this machine, for a caller that decides when each starts."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Self


class Pool[T, R]:
    """A pool of one starts no process: it works as it is given a batch."""

    def __init__(self, function: Callable[[list[T]], R], size: int) -> None:
        self._function = function
        self._size = size
        self._running: dict[Future[R], list[T]] = {}
        self._executor = None
        if size > 1:
            from earmark.ingest import processes

            self._executor = processes.executor(size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=bool(self._running))

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._size

    def submit(self, batch: list[T]) -> None:
        if self._executor:
            future = self._executor.submit(self._function, batch)
        else:
            future = Future()
            future.set_result(self._function(batch))
        self._running[future] = batch

    def next_done(self, timeout_s: float | None) -> tuple[list[T], R] | None:
        """A batch with its result; None if the time ran out."""
        for done in wait(self._running, timeout_s, FIRST_COMPLETED).done:
            return self._running.pop(done), done.result()
        return None
