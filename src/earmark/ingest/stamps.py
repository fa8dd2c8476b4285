"""Tells whether a file has changed, without waiting for ever on a dead mount."""

from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread

from earmark.errors import EarmarkError

PATIENCE_S = 300  # longer than an automounter takes to give up


def stamp_of(path: Path) -> str | None:
    """Changes whenever the file does; None if it is not there."""
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


class _Stamper:
    """No watchdog may end a job's driver, so it asks on another thread, which it can leave behind."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._idle: Thread | None = None

    def __call__(self, path: Path) -> str | None:
        with self._lock:
            thread = self._idle if self._idle and self._idle.is_alive() else self._start()
            self._idle = None
            self._paths.put(path)
            try:
                stamp = self._stamps.get(timeout=PATIENCE_S)
            except Empty:
                message = f"{path}: its file system has not answered for {PATIENCE_S:g} s. Check the mount."
                raise EarmarkError(message) from None
            self._idle = thread
            return stamp

    def _start(self) -> Thread:
        self._paths: SimpleQueue[Path] = SimpleQueue()
        self._stamps: SimpleQueue[str | None] = SimpleQueue()
        thread = Thread(target=_answer, args=(self._paths, self._stamps), daemon=True)
        thread.start()
        return thread


def _answer(paths: SimpleQueue[Path], stamps: SimpleQueue[str | None]) -> None:
    while True:
        stamps.put(stamp_of(paths.get()))


patient_stamp_of = _Stamper()
