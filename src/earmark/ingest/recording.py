"""One input's sound on its way through decoding and trimming."""

from collections.abc import Iterator
from pathlib import Path

from earmark.ingest.arrays import ArrayAudio
from earmark.ingest.decode import Decoder
from earmark.ingest.items import Item
from earmark.ingest.samples import Chunk, Pcm
from earmark.ingest.silence import trim
from earmark.ingest.watchdog import WATCHDOG
from earmark.records import Outcome
from earmark.settings import SilenceSettings
from earmark.times import Timeline, to_samples, to_seconds


class Recording:
    """Read `chunks` once. The properties describe what has been read."""

    def __init__(self, item: Item, media: Path | ArrayAudio, silence: SilenceSettings) -> None:
        self._sound = Decoder(media, item.crop, item.source, item.longest_s) if isinstance(media, Path) else media
        self._first = to_samples(item.crop.start_s)
        self._silence = silence
        self._length = 0
        self._kept: list[tuple[int, int]] = []

    def chunks(self) -> Iterator[Chunk]:
        for chunk in trim(self._counted(), self._silence, self._first):
            goes_on = self._kept and self._kept[-1][1] == chunk.start
            self._kept.append((self._kept.pop()[0] if goes_on else chunk.start, chunk.end))
            yield chunk

    def _counted(self) -> Iterator[Pcm]:
        for block in self._sound.blocks():
            WATCHDOG.progress()
            self._length += len(block)
            yield block

    @property
    def status(self) -> Outcome:
        return "ok" if self._kept else "silent" if self._sound.has_audio else "no_audio"

    @property
    def duration_s(self) -> float:
        return round(to_seconds(self._length), 3)

    @property
    def partial(self) -> bool:
        return self._sound.partial

    @property
    def timeline(self) -> Timeline:
        return Timeline(tuple(self._kept))
