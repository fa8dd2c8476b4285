"""Temporary folders. Those that a killed process left are removed by a later one."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

PREFIX = "earmark-"
LOCK = "in-use.lock"
SETTLED_S = 5  # a younger lock file may not have been locked yet


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    for lock in Path(parent or gettempdir()).glob(f"{PREFIX}*/{LOCK}"):
        with suppress(OSError):  # in use, or just removed
            is_own = lock.parent.lstat().st_uid == os.getuid() and not lock.parent.is_symlink()
            if is_own and time.time() - lock.stat().st_mtime > SETTLED_S:
                with FileLock(lock, blocking=False):
                    shutil.rmtree(lock.parent)
    with TemporaryDirectory(prefix=PREFIX, dir=parent, ignore_cleanup_errors=True) as name, FileLock(Path(name, LOCK)):
        yield Path(name)
