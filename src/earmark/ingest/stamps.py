"""Tells whether a file has changed, without waiting for ever on a dead mount."""

from pathlib import Path
from threading import Thread

from earmark.errors import EarmarkError

PATIENCE_S = 300  # longer than an automounter takes to give up


def stamp_of(path: Path) -> str | None:
    """Changes whenever the file does; None if it is not there."""
    try:
        stat = path.stat()
    except OSError, ValueError:
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def patient_stamps_of(paths: list[Path]) -> list[str | None]:
    """No watchdog may end a job's driver, so it asks on another thread, which it can leave behind."""
    stamps: list[str | None] = []
    thread = Thread(target=stamps.extend, args=(map(stamp_of, paths),), daemon=True)
    thread.start()
    while (done := len(stamps)) < len(paths):
        thread.join(PATIENCE_S)
        if len(stamps) == done:
            raise EarmarkError(
                f"{paths[done]}: its file system has not answered for {PATIENCE_S:g} s. Check the mount."
            )
    return stamps


def patient_stamp_of(path: Path) -> str | None:
    return patient_stamps_of([path])[0]
