"""Runs plain functions over batches on Ray, which is started only when there is something to run."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from earmark.errors import EarmarkError
from earmark.jobs.embedded_ray import embedded_ray
from earmark.jobs.nodes import Marker, Node, living_nodes
from earmark.jobs.tasks import Tasks
from earmark.settings import Settings
from earmark.store.files import Files


class Cluster(ExitStack):
    """The caller's Ray if it has one, else the cluster that is named, else an embedded instance."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._files: Files | None = None
        self._marker: Marker | None = None

    def work_in(self, files: Files) -> None:
        """Before the next task, every node must show that it reaches these."""
        self._files, self._marker = files, None

    def nodes(self) -> list[Node]:
        return living_nodes(self._checked())

    def map[T, R](
        self,
        function: Callable[[list[T]], R],
        batches: Iterable[list[T]],
        crashed: Callable[[T], R] | None = None,
        wants_gpu: bool = False,
    ) -> Iterator[tuple[list[T], R]]:
        """Each batch with its result, as they finish."""
        if not (waiting := deque(batches)):
            return
        with self.tasks(function, crashed, wants_gpu) as tasks:
            while waiting or tasks:
                while waiting and tasks.has_room:
                    tasks.submit(waiting.popleft())
                if done := tasks.next_done():
                    yield done

    def tasks[T, R](
        self, function: Callable[[list[T]], R], crashed: Callable[[T], R] | None = None, wants_gpu: bool = False
    ) -> Tasks[T, R]:
        """For a caller that decides when each batch starts."""
        return Tasks(self._checked(), self._marker, function, crashed, wants_gpu)

    def _checked(self) -> Any:
        ray = self._connected()
        if self._files and not self._marker:
            self._marker = Marker.written_to(self._files)
            self._marker.check_everywhere(ray)
        return ray

    def _connected(self) -> Any:
        import ray  # slow, and a night with nothing new does without it

        if not ray.is_initialized():
            before = signal.getsignal(signal.SIGTERM)
            self._start(ray)
            if before is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, before)  # Ray's own handler dumps a stack, as if it had crashed
        return ray

    def _start(self, ray: Any) -> None:
        if address := self._settings.ray_address or os.environ.get("RAY_ADDRESS"):
            try:
                ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise EarmarkError(f"The Ray cluster at {address} cannot be reached: {error}") from error
            self.callback(ray.shutdown)
        else:
            self.enter_context(embedded_ray(self._settings.worker_count))


def batched[T](items: Iterable[T], weight: Callable[[T], float], most_weight: float, most_items: int) -> list[list[T]]:
    """Consecutive batches within both limits; an item that is too heavy goes alone."""
    batches: list[list[T]] = []
    load = 0.0
    for item in items:
        load += weight(item)
        if not batches or load > most_weight or len(batches[-1]) == most_items:
            batches.append([])
            load = weight(item)
        batches[-1].append(item)
    return batches
