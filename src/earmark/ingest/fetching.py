"""Brings items' media to this machine, and turns what goes wrong into each item's own failure."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from earmark.errors import InputError
from earmark.ingest.arrays import ArrayAudio
from earmark.ingest.download_errors import ThrottledError, disk_error
from earmark.ingest.items import Item, printable
from earmark.ingest.limits import check_size
from earmark.ingest.sites import video_of
from earmark.ingest.watchdog import WATCHDOG
from earmark.records import Failure
from earmark.settings import Settings


@dataclass(frozen=True)
class Throttled(Failure):
    retry_after_s: float  # as the server asked, or 0


def read_each[R](
    items: list[Item], settings: Settings, read: Callable[[Item, Path | ArrayAudio], R]
) -> list[R | Failure]:
    """`read` of each item and its media. Consecutive crops of one video share a download."""
    results: list[R | Failure] = []
    for _, group in groupby(items, lambda item: video_of(item.source) if item.is_url else id(item)):
        crops = list(group)
        with ExitStack() as stack:
            try:
                media = stack.enter_context(_fetched(crops[0], settings))
            except InputError as error:
                results += [failure_of(error)] * len(crops)
                continue
            finally:
                WATCHDOG.progress()
            for item in crops:
                try:
                    results.append(read(item, media))
                except InputError as error:
                    results.append(failure_of(error))
    return results


def failure_of(error: InputError) -> Failure:
    if isinstance(error, ThrottledError):
        return Throttled(error.kind, printable(error.message), error.retry_after_s)
    return Failure(error.kind, printable(error.message))


@contextmanager
def _fetched(item: Item, settings: Settings) -> Iterator[Path | ArrayAudio]:
    """A download lasts as long as the block."""
    if item.audio is not None:
        yield item.audio
    elif item.is_url:
        WATCHDOG.allow(settings.download.max_time_s)  # a download keeps to its own cap
        from earmark.ingest.download import download  # yt-dlp is slow to import
        from earmark.ingest.scratch import scratch_folder

        with ExitStack() as stack:
            try:
                folder = stack.enter_context(scratch_folder())
            except OSError as error:
                raise disk_error(error) from error
            yield download(item.source, folder, settings)
    else:
        yield _readable(Path(item.source))


def _readable(path: Path) -> Path:
    try:
        stat = path.stat()
        if S_ISDIR(stat.st_mode):
            next(path.iterdir(), None)  # raises the reason why it could not be listed
        if not S_ISREG(stat.st_mode):
            raise InputError("unreadable", f"{path} is not a regular file.")
        check_size(str(path), stat.st_size)
        path.open("rb").close()
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise InputError("missing", f"{path} does not exist.") from error
    except OSError as error:
        raise InputError("unreadable", f"{path} cannot be read: {error.strerror}.") from error
    return path
