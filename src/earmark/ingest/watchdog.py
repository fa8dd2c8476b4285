"""Keeps an input that hangs, in the decoder or on a dead mount, from hanging its job."""

import faulthandler
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

STDERR = 2
REARM_S = 0.1  # progress within this long of the last is not passed on, as each arming starts a thread


class _Watchdog:
    """Ends a worker that makes no progress. The timer is faulthandler's, which needs no GIL."""

    def __init__(self) -> None:
        self._stall_s: float | None = None
        self._rearm_at = 0.0

    @contextmanager
    def watching(self, stall_s: float, is_replaceable: bool = False) -> Iterator[None]:
        """Does nothing unless somebody would replace the process, as Ray does its workers."""
        if not (is_replaceable or _in_ray_worker()):
            yield
            return
        self._stall_s = stall_s
        self.allow(0)
        try:
            yield
        finally:
            self._stall_s = None
            faulthandler.cancel_dump_traceback_later()

    def progress(self) -> None:
        if self._stall_s and (now := time.monotonic()) >= self._rearm_at:
            self.allow(REARM_S)
            self._rearm_at = now + REARM_S

    def allow(self, extra_s: float) -> None:
        """The next progress may take that much longer."""
        if self._stall_s:
            faulthandler.dump_traceback_later(self._stall_s + extra_s, exit=True, file=STDERR)
            self._rearm_at = 0.0


WATCHDOG = _Watchdog()


def _in_ray_worker() -> bool:
    ray = sys.modules.get("ray")
    return bool(ray and ray.is_initialized() and ray.get_runtime_context().worker.mode == ray.WORKER_MODE)
