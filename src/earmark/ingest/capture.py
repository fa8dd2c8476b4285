"""Takes an item to stored content: its key, and its trimmed audio as FLAC."""

import hashlib
from functools import lru_cache
from itertools import chain
from pathlib import Path

from earmark.errors import InputError
from earmark.ingest.arrays import ArrayAudio
from earmark.ingest.flac import write_flac
from earmark.ingest.items import Item, printable
from earmark.ingest.recording import Recording, failure_of, fetched, readable
from earmark.records import Failure
from earmark.settings import Settings
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.times import Crop

Results = list[tuple[Item, Content | Failure]]


def file_stamp(path: Path) -> str | None:
    """Changes whenever the file does; None if it is not there."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def identify(items: list[Item]) -> list[str | Failure]:
    """The content keys of files, which cost far less than decoding them."""
    keys: list[str | Failure] = []
    for item in items:
        try:
            keys.append(_key(readable(Path(item.source)), item.crop))
        except InputError as error:
            keys.append(failure_of(error))
    return keys


def capture(files: Files, settings: Settings, items: list[Item]) -> list[Content | Failure]:
    results: list[Content | Failure] = []
    for item in items:
        try:
            with fetched(item, settings) as media:
                results.append(_capture(files, settings, item, media))
        except InputError as error:
            results.append(failure_of(error))
    return results


def crashed(item: Item) -> list[Content | Failure]:
    return [Failure("crashed", f"Reading {printable(item.source)} ended its worker, twice.")]


def _capture(files: Files, settings: Settings, item: Item, media: Path | ArrayAudio) -> Content:
    key = _key(media, item.crop)
    recording = Recording(item, media, settings.silence)
    chunks = recording.chunks()
    name = None
    if (first := next(chunks, None)) is not None:
        name = files.new_name("audio", ".flac")
        with files.create(name) as file:
            write_flac(chain([first], chunks), file)
    if isinstance(media, Path) and _key(media, item.crop) != key:
        if name:
            files.remove(name)
        raise InputError("changing", f"{media} changed while it was read. The next run tries it again.")
    return Content(key, recording.status, recording.duration_s, recording.partial, recording.timeline, name)


def _key(media: Path | ArrayAudio, crop: Crop) -> str:
    digest = _file_digest(media, file_stamp(media)) if isinstance(media, Path) else media.digest
    return hashlib.sha256(f"{digest} {crop.key}".encode()).hexdigest()


@lru_cache(maxsize=1024)
def _file_digest(path: Path, stamp: str | None) -> str:
    """Cached by the stamp, so that many crops of one file hash it once."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError("unreadable", f"{path} cannot be read: {error.strerror}.") from error
