"""One input's sound on its way through decoding and trimming."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from earmark.errors import InputError
from earmark.ingest.arrays import ArrayAudio
from earmark.ingest.decode import Decoder
from earmark.ingest.items import Item, printable
from earmark.ingest.samples import Chunk, Pcm
from earmark.ingest.silence import trim
from earmark.records import Failure, Outcome
from earmark.settings import Settings, SilenceSettings
from earmark.times import Timeline, to_samples, to_seconds


class Recording:
    """Read `chunks` once. The properties describe what has been read."""

    def __init__(self, item: Item, media: Path | ArrayAudio, silence: SilenceSettings) -> None:
        self._sound = Decoder(media, item.crop) if isinstance(media, Path) else media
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


@contextmanager
def fetched(item: Item, settings: Settings) -> Iterator[Path | ArrayAudio]:
    """The item's media on this machine. A download lasts as long as the block."""
    if item.audio is not None:
        yield item.audio
    elif item.is_url:
        from earmark.ingest.download import download  # yt-dlp is slow to import

        with TemporaryDirectory(prefix="earmark-") as folder:
            yield download(item.source, Path(folder), settings)
    else:
        yield readable(Path(item.source))


def readable(path: Path) -> Path:
    try:
        if not path.is_file():
            path.stat()
            raise InputError("unreadable", f"{path} is not a regular file.")
        path.open("rb").close()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError("missing", f"{path} does not exist.") from error
    except OSError as error:
        raise InputError("unreadable", f"{path} cannot be read: {error.strerror}.") from error
    return path


def failure_of(error: InputError) -> Failure:
    return Failure(error.kind, printable(error.message))
