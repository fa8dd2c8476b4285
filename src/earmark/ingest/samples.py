"""Audio of any layout and rate as Earmark's own: mono, 16 kHz, 16-bit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import av
import numpy as np
from numpy.typing import NDArray

from earmark.times import SAMPLE_RATE

Pcm = NDArray[np.int16]
Floats = NDArray[np.float32]

FULL_SCALE = 32_768
OPPOSED_CORRELATION = -0.5  # a channel below this with the loudest would cancel it, and is inverted


@dataclass(frozen=True)
class Chunk:
    """Samples, and where the first of them lies in the original."""

    start: int
    samples: Pcm

    @property
    def end(self) -> int:
        return self.start + len(self.samples)


def as_floats(samples: NDArray) -> Floats:
    """Integer or float PCM at a full scale of 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    scale = 2 ** (8 * samples.dtype.itemsize - 1)
    floats = samples.astype(np.float32) / np.float32(scale)
    return floats - 1 if samples.dtype.kind == "u" else floats


def downmix(channels: Floats) -> Floats:
    """The mean of the channels, with those in opposite phase inverted: (channel, time) -> (time,)."""
    with np.errstate(all="ignore"):
        energies = np.vecdot(channels, channels)
    if not np.isfinite(energies).all():
        return downmix(np.nan_to_num(channels).clip(-1, 1))
    if len(channels) == 1:
        return channels[0]
    loudest = energies.argmax()
    opposed = channels @ channels[loudest] < OPPOSED_CORRELATION * np.sqrt(energies) * np.sqrt(energies[loudest])
    return (np.where(opposed, -1, 1) / len(channels)).astype(np.float32) @ channels


class Converter:
    """Converts consecutive blocks of one rate."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._resampler = av.AudioResampler(format="s16", layout="mono", rate=SAMPLE_RATE)

    def convert(self, channels: Floats) -> Iterator[Pcm]:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(downmix(channels))[None], format="fltp", layout="mono")
        frame.sample_rate = self.rate
        return (out.to_ndarray()[0].astype(np.int16, copy=False) for out in self._resampler.resample(frame))

    def flush(self) -> Iterator[Pcm]:
        return (out.to_ndarray()[0].astype(np.int16, copy=False) for out in self._resampler.resample(None))


def regroup(blocks: Iterable[Pcm], size: int) -> Iterator[Pcm]:
    """The same samples in blocks of `size`; the last may be shorter."""
    held: list[Pcm] = []
    count = 0
    for block in blocks:
        while count + len(block) >= size:
            yield np.concatenate([*held, block[: size - count]])
            block, held, count = block[size - count :], [], 0
        if len(block):
            held.append(block)
            count += len(block)
    if held:
        yield np.concatenate(held)


def mix(tracks: list[Iterator[Pcm]]) -> Iterator[Pcm]:
    """Tracks that start together, as one."""
    if len(tracks) == 1:
        yield from tracks[0]
        return
    for blocks in zip_longest(*(regroup(track, 10 * SAMPLE_RATE) for track in tracks), fillvalue=np.empty(0, np.int16)):
        length = max(map(len, blocks))
        padded = np.stack([np.pad(block, (0, length - len(block))) for block in blocks])
        yield downmix(padded.astype(np.float32)).round().clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
