"""The processes that decode posted files. One that crashes or stalls costs its own request and no other."""

import os
import signal
from collections.abc import Callable
from queue import LifoQueue
from threading import Thread
from time import sleep
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from earmark.errors import InputError
from earmark.ingest import processes
from earmark.ingest.watchdog import WATCHDOG


class Workers:
    def __init__(self, count: int, stall_s: float | None) -> None:
        self._stall_s = stall_s
        self._all = [_started() for _ in range(count)]
        self._idle: LifoQueue[int] = LifoQueue()  # the one that worked last is the one with the model loaded
        for number in range(count):
            self._idle.put(number)

    def __call__[R](self, function: Callable[..., R], *arguments: Any) -> R:
        """Waits for a free worker. One that had died while it was idle is not the input's fault, so it tries twice."""
        number = self._idle.get()
        try:
            for _ in range(2):
                try:
                    return self._all[number].submit(_watched, self._stall_s, function, *arguments).result()
                except BrokenProcessPool:
                    self._all[number].shutdown(wait=False, kill_workers=True)
                    self._all[number] = _started()
            raise InputError(
                "crashed", "Reading the file crashed its worker or stalled for longer than stall_s, twice."
            )
        finally:
            self._idle.put(number)

    def prepare(self, function: Callable[..., object], *arguments: Any) -> None:
        for future in [executor.submit(function, *arguments) for executor in self._all]:
            future.result()

    def close(self) -> None:
        for executor in self._all:
            executor.shutdown(kill_workers=True)


def _started() -> ProcessPoolExecutor:
    return processes.executor(1, _follow_parent)


def _follow_parent() -> None:
    """The server ends its workers itself, after their requests. If it is killed, they go too."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def _watched[R](stall_s: float | None, function: Callable[..., R], *arguments: Any) -> R:
    if stall_s is None:
        return function(*arguments)
    with WATCHDOG.watching(stall_s, is_replaceable=True):
        return function(*arguments)
