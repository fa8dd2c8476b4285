"""Takes inputs straight to window vectors, storing nothing."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from earmark.ingest.arrays import ArrayAudio
from earmark.ingest.fetching import read_each
from earmark.ingest.items import Item, printable
from earmark.ingest.pacing import Download, Untried, paced
from earmark.ingest.pool import Pool
from earmark.ingest.recording import Recording
from earmark.ingest.samples import Floats
from earmark.records import Failure, Record
from earmark.records.stored import Model
from earmark.serving.encoder import load_encoder, pool_windows
from earmark.serving.speech.passages import Said
from earmark.settings import Settings
from earmark.store.files import Files
from earmark.times import Timeline

WORTH_PROCESSES_BYTES = 6 * 2**20  # less than this is done before more processes would have started
FILE_COST_BYTES = 20_000


@dataclass(frozen=True)
class Ears:
    """The models that hear an input."""

    encoder: Model
    transcriber: Model | None = None
    sentences: Model | None = None


@dataclass(frozen=True)
class Listened:
    record: Record  # as yet without scores
    timeline: Timeline = field(default_factory=Timeline)
    windows: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    said: Said | None = None


Read = Callable[[list[Item]], list[Listened | Failure]]
Results = Generator[Listened | Failure]


def listen(files: Files, ears: Ears, settings: Settings, item: Item) -> Listened:
    return next(listen_to_all(files, ears, settings, [item]))


def listen_to_all(files: Files, ears: Ears, settings: Settings, items: list[Item]) -> Iterator[Listened]:
    """In order."""
    read = partial(read_each, settings=settings, read=partial(listen_to_media, files, ears, settings))
    local = _read_local(read, settings, [item for item in items if not item.is_url], bool(ears.transcriber))
    remote = _read_urls(read, settings, [item for item in items if item.is_url])
    with closing(remote):
        for item in items:
            result = next(remote if item.is_url else local)
            if isinstance(result, Failure):
                result = Listened(Record(item.id, printable(item.source), "failed", error=result))
            yield result


def listen_to_media(files: Files, ears: Ears, settings: Settings, item: Item, media: Path | ArrayAudio) -> Listened:
    recording = Recording(item, media, settings.silence)
    chunks, transcription = recording.chunks(), None
    if ears.transcriber:
        from earmark.serving.speech import hearing  # speech costs nothing while it is off

        transcription = hearing.Transcription(files, ears.transcriber, settings.transcription.language)
        chunks = transcription.passing(chunks)
    tiles = load_encoder(files, ears.encoder).embed_tiles(chunks)
    [transcript] = transcription.transcripts() if transcription else [[]]
    said = hearing.understand(files, ears.sentences, transcript) if transcript and ears.sentences else None
    record = Record(item.id, printable(item.source), recording.status, recording.duration_s, recording.partial)
    windows = pool_windows(tiles, recording.timeline)
    return Listened(replace(record, transcript=transcript), recording.timeline, windows, said)


def _read_urls(read: Read, settings: Settings, items: list[Item]) -> Results:
    def start(downloads: int) -> Pool[Download, list[Listened | Failure]]:
        return Pool(partial(_read_download, read), min(settings.worker_count, downloads))

    ready: dict[int, list[Listened | Failure]] = defaultdict(list)
    with closing(paced(items, settings, start)) as finished:
        for item in items:
            while not ready[id(item)]:
                for done, result in next(finished):
                    ready[id(done)].append(result.failure(done) if isinstance(result, Untried) else result)
            yield ready[id(item)].pop()


def _read_download(read: Read, batch: list[Download]) -> list[Listened | Failure]:
    return read(batch[0].items)


def _read_local(read: Read, settings: Settings, items: list[Item], is_slow: bool) -> Results:
    """Decoding holds the GIL for too much of its time, so large jobs use processes, not threads."""
    if len(items) < 2 or not (is_slow or _is_large(items)):
        batches: Iterator[list[Listened | Failure]] = (read([item]) for item in items)
    else:
        from earmark.ingest import processes

        batches = processes.mapped(read, ([item] for item in items), min(settings.worker_count, len(items)))
    for batch in batches:
        yield from batch


def _is_large(items: list[Item]) -> bool:
    size = 0
    for item in items:
        size += FILE_COST_BYTES
        with suppress(OSError):
            size += Path(item.source).stat().st_size
        if size >= WORTH_PROCESSES_BYTES:
            return True
    return False
