"""Takes inputs straight to window vectors, storing nothing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from earmark.errors import InputError
from earmark.ingest.items import Item, printable
from earmark.ingest.recording import Recording, failure_of, fetched
from earmark.ingest.samples import Floats
from earmark.records import Record
from earmark.serving.encoder import load_encoder, pool_windows
from earmark.settings import Settings
from earmark.store.files import Files
from earmark.store.models import Model
from earmark.times import Timeline

WORTH_PROCESSES_BYTES = 6 * 2**20  # less than this is done before more processes would have started
FILE_COST_BYTES = 20_000


@dataclass(frozen=True)
class Listened:
    record: Record  # as yet without scores
    timeline: Timeline = field(default_factory=Timeline)
    windows: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))


def listen(files: Files, encoder: Model, settings: Settings, item: Item) -> Listened:
    source = printable(item.source)
    try:
        with fetched(item, settings) as media:
            recording = Recording(item, media, settings.silence)
            tiles = load_encoder(files, encoder).embed_tiles(recording.chunks())
    except InputError as error:
        return Listened(Record(item.id, source, "failed", error=failure_of(error)))
    record = Record(item.id, source, recording.status, recording.duration_s, recording.partial)
    return Listened(record, recording.timeline, pool_windows(tiles, recording.timeline))


def listen_to_all(files: Files, encoder: Model, settings: Settings, items: list[Item]) -> Iterator[Listened]:
    """In order. Decoding holds the GIL for too much of its time, so large jobs use processes, not threads."""
    one = partial(listen, files, encoder, settings)
    if len(items) < 2 or not _is_large(items):
        return map(one, items)
    from joblib import Parallel, delayed

    parallel = Parallel(min(settings.worker_count, len(items)), return_as="generator", max_nbytes=None)
    results: Iterator[Listened] = parallel(delayed(one)(item) for item in items)
    return results


def _is_large(items: list[Item]) -> bool:
    size = 0
    for item in items:
        size += WORTH_PROCESSES_BYTES if item.is_url else FILE_COST_BYTES
        with suppress(OSError):
            size += Path(item.source).stat().st_size
        if size >= WORTH_PROCESSES_BYTES:
            return True
    return False
