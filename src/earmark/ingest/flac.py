"""Trimmed audio as the store keeps it: FLAC, with the stretches back to back."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import av
import numpy as np

from earmark.ingest.samples import Chunk, Pcm, regroup
from earmark.ingest.watchdog import WATCHDOG
from earmark.times import SAMPLE_RATE, Span, Timeline, to_samples

FRAME = 16_384  # samples in a FLAC frame; few large ones keep Python's share of the time small
NEAR = 8 * FRAME  # samples that are decoded sooner than sought


class _Encoded(list[bytes]):
    """Takes FFmpeg's output in the file's place: PyAV would raise a failed write late, or from the decoder."""

    def write(self, data: bytes) -> int:
        self.append(bytes(data))
        return len(data)

    def move_to(self, file: BinaryIO) -> None:
        file.write(b"".join(self))
        self.clear()


def write_flac(chunks: Iterable[Chunk], file: BinaryIO) -> None:
    encoded = _Encoded()
    with av.open(encoded, "w", format="flac") as container:
        options = {"compression_level": "2", "frame_size": str(FRAME)}
        stream = container.add_stream("flac", rate=SAMPLE_RATE, layout="mono", format="s16", options=options)
        assert isinstance(stream, av.AudioStream)
        for chunk in chunks:
            frame = av.AudioFrame.from_ndarray(chunk.samples[None], format="s16", layout="mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))
            encoded.move_to(file)
        container.mux(stream.encode(None))
    encoded.move_to(file)


def read_flac(file: BinaryIO, timeline: Timeline) -> Iterator[Chunk]:
    """The chunks that were written, at their places in the original."""
    with av.open(file, "r", format="flac") as container:
        frames = (frame.to_ndarray()[0].astype(np.int16, copy=False) for frame in container.decode(audio=0))
        blocks = regroup(frames, 60 * SAMPLE_RATE)
        held: Pcm = np.empty(0, np.int16)
        for start, end in timeline.kept:
            while start < end:
                held = held if len(held) else next(blocks)
                chunk = Chunk(start, held[: end - start])
                held, start = held[end - start :], chunk.end
                WATCHDOG.progress()
                yield chunk


def read_span(file: BinaryIO, timeline: Timeline, span: Span) -> Pcm:
    """A part of the original, with silence where that was trimmed."""
    start, end = to_samples(span.start_s), to_samples(span.end_s)
    first, last = timeline.kept_before(start), timeline.kept_before(end)
    trimmed = np.zeros(last - first, np.int16)
    with av.open(file, "r", format="flac") as container:
        if first > NEAR:
            container.seek(first - FRAME, stream=container.streams.audio[0])
        for frame in container.decode(audio=0):
            if (place := (frame.pts or 0) - first) >= len(trimmed):
                break
            samples = frame.to_ndarray()[0][max(0, -place) : len(trimmed) - place]
            trimmed[max(0, place) :][: len(samples)] = samples
    original = np.zeros(end - start, np.int16)
    for begin, stop in timeline.locate(first, last - first):
        original[begin - start : stop - start], trimmed = trimmed[: stop - begin], trimmed[stop - begin :]
    return original
