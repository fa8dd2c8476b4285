"""Temporary folders for downloads. Those that a killed worker left are removed by a later one."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

from earmark.ingest.download_errors import disk_error

PREFIX = "earmark-download-"
LOCK = "in-use.lock"
SETTLED_S = 5  # a younger folder may not have been locked yet


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            _remove_abandoned()
            folder = Path(stack.enter_context(TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)))
            stack.enter_context(FileLock(folder / LOCK))
        except OSError as error:
            raise disk_error(error) from error
        yield folder


def _remove_abandoned() -> None:
    for folder in Path(gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):  # in use, another user's, or just removed
            if not folder.is_symlink() and time.time() - folder.stat().st_mtime > SETTLED_S:
                with FileLock(folder / LOCK, blocking=False):
                    shutil.rmtree(folder)
