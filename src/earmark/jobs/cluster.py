"""Runs plain functions over batches on Ray, which is started only when there is something to run."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

from earmark.errors import EarmarkError
from earmark.jobs.embedded_ray import embedded_ray
from earmark.settings import Settings

T = TypeVar("T")
R = TypeVar("R")


class Cluster(ExitStack):
    """The caller's Ray if it has one, else the cluster that is named, else an embedded instance."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def map(
        self,
        function: Callable[[list[T]], R],
        batches: Iterable[list[T]],
        crashed: Callable[[T], R] | None = None,
        wants_gpu: bool = False,
    ) -> Iterator[tuple[list[T], R]]:
        """Each batch with its result, as they finish.

        A batch whose worker dies is tried again item by item. An item that kills its worker alone, twice, gets
        `crashed(item)` as its result, or ends the job if there is no such function.
        """
        waiting = deque((batch, False) for batch in batches)
        if not waiting:
            return
        ray = self._connected()
        resources = ray.cluster_resources()
        cpus, gpus = resources.get("CPU", 1), resources.get("GPU", 0)
        task = ray.remote(num_cpus=1, num_gpus=int(wants_gpu and gpus > 0), max_retries=0)(_call)
        running: dict[Any, tuple[list[T], bool]] = {}
        try:
            while waiting or running:
                while waiting and len(running) < max(2 * cpus, 4):
                    batch, is_suspect = waiting.popleft()
                    running[task.options(max_retries=int(is_suspect)).remote(function, batch)] = batch, is_suspect
                [done], _ = ray.wait(list(running))
                batch, is_suspect = running.pop(done)
                try:
                    result = ray.get(done)
                except ray.exceptions.RayTaskError as error:
                    raise (error.cause if isinstance(error.cause, EarmarkError | OSError) else error) from None
                except ray.exceptions.RayError as error:
                    if not is_suspect:
                        waiting.extend(([item], True) for item in batch)
                        continue
                    if crashed is None:
                        raise EarmarkError(f"A worker died repeatedly; is memory short? {error}") from error
                    result = crashed(batch[0])
                yield batch, result
        finally:
            for unfinished in running if ray.is_initialized() else ():
                ray.cancel(unfinished)

    def _connected(self) -> Any:
        import ray  # slow, and a night with nothing new does without it

        if ray.is_initialized():
            return ray
        if address := self._settings.ray_address or os.environ.get("RAY_ADDRESS"):
            try:
                ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise EarmarkError(f"The Ray cluster at {address} cannot be reached: {error}") from error
            self.callback(ray.shutdown)
        else:
            self.enter_context(embedded_ray(self._settings.worker_count))
        return ray


def _call(function: Callable[[list[T]], R], batch: list[T]) -> R:
    return function(batch)


def batched(items: Iterable[T], weight: Callable[[T], float], most_weight: float, most_items: int) -> list[list[T]]:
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
