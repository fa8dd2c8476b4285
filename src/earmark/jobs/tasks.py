"""One function's batches under way on Ray, and what follows when a worker dies."""

from collections.abc import Callable
from typing import Any, Self

from earmark.errors import EarmarkError
from earmark.jobs.nodes import Marker


class Tasks[T, R]:
    """A batch whose worker dies is tried again item by item.

    An item that kills its worker alone, twice, gets `crashed(item)` as its result, or ends the job if there is no such
    function. So each item comes back once, though not always in the batch that it went in.
    """

    def __init__(
        self,
        ray: Any,
        marker: Marker | None,
        function: Callable[[list[T]], R],
        crashed: Callable[[T], R] | None,
        wants_gpu: bool,
    ) -> None:
        resources = ray.cluster_resources()
        self._ray = ray
        self._work = marker, function
        self._crashed = crashed
        self._room = max(2 * resources.get("CPU", 1), 4)
        # By default Ray gives each task on a GPU a new process, which would load the models again.
        self._task = ray.remote(num_cpus=1, num_gpus=int(wants_gpu and "GPU" in resources), max_calls=0)(_call)
        self._running: dict[Any, tuple[list[T], bool]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for unfinished in self._running if self._ray.is_initialized() else ():
            self._ray.cancel(unfinished)

    def __len__(self) -> int:
        return len(self._running)

    @property
    def has_room(self) -> bool:
        return len(self) < self._room

    def submit(self, batch: list[T], is_suspect: bool = False) -> None:
        self._running[self._task.options(max_retries=int(is_suspect)).remote(*self._work, batch)] = batch, is_suspect

    def next_done(self, timeout_s: float | None = None) -> tuple[list[T], R] | None:
        """A batch with its result; None if the time ran out, or a batch has to be tried again."""
        exceptions = self._ray.exceptions
        for done in self._ray.wait(list(self._running), timeout=timeout_s)[0]:
            batch, is_suspect = self._running.pop(done)
            try:
                return batch, self._ray.get(done)
            except exceptions.RayTaskError as error:
                raise (error.cause if isinstance(error.cause, EarmarkError | OSError) else error) from None
            except exceptions.RayError as error:
                if isinstance(error, exceptions.NodeDiedError | exceptions.ObjectLostError):
                    self.submit(batch, is_suspect)  # a lost machine says nothing of the batch
                elif not is_suspect:
                    for item in batch:
                        self.submit([item], is_suspect=True)
                elif self._crashed:
                    return batch, self._crashed(batch[0])
                else:
                    raise EarmarkError(f"A worker died repeatedly; is memory short? {error}") from error
        return None


def _call[T, R](marker: Marker | None, function: Callable[[list[T]], R], batch: list[T]) -> R:
    if marker:  # this node may have joined since the start
        marker.check()
    return function(batch)
