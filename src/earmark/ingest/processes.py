"""Starts worker processes on this machine. They are loky's, which do not run the caller's script again."""

import os
from collections.abc import Callable, Iterable, Iterator

from joblib import Parallel, delayed
from joblib.externals.loky import ProcessPoolExecutor, process_executor

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
LEAK_BYTES = 8 * 2**30  # above any set of models


def executor(size: int, *on_start: Callable[[], None]) -> ProcessPoolExecutor:
    one_thread_each = {name: os.environ.get(name, "1") for name in _THREAD_COUNTS}
    return ProcessPoolExecutor(size, env=one_thread_each, initializer=_start, initargs=on_start)


def mapped[T, R](function: Callable[[T], R], arguments: Iterable[T], size: int) -> Iterator[R]:
    """In order. Small calls travel together, and the processes stay for the next use."""
    parallel = Parallel(size, return_as="generator", max_nbytes=None, initializer=_start)
    return parallel(map(delayed(function), arguments))


def _start(*steps: Callable[[], None]) -> None:
    # Loky replaces a worker that has grown by 300 MB since its first call, and loading Whisper for a later file does
    # that. The limit has no public setting.
    process_executor._MAX_MEMORY_LEAK_SIZE = LEAK_BYTES
    for step in steps:
        step()
