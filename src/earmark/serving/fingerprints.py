"""Fingerprints: vectors that say which recording a second of sound is from, and not what it sounds like.

Each is a random projection of a spectrogram's fine detail. Phase, loudness and spectral shape are gone, so it cannot be
played. No model is involved, so a fingerprint outlives every encoder.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.ingest.samples import Chunk, Floats, Pcm, as_floats, regroup
from earmark.serving.encoder import unit
from earmark.serving.frontend import TILE
from earmark.times import SAMPLE_RATE, Timeline

FRAMES = 8  # in a print
HOP = TILE // FRAMES  # samples
FRAME = 2 * HOP  # samples, 0.24 s
LENGTH = TILE + HOP  # samples that a print hears
LOWEST_BIN = 16  # 67 Hz
BANDS, BAND_BINS = 160, 8  # up to 5.4 kHz, which low bit rates keep
POWER = 0.6  # of magnitudes; loud cells survive added noise, and a logarithm would count them no more than faint ones
ENOUGH_CELLS = 60
DIMENSIONS = 128
BLOCK = 16 * TILE  # samples that are transformed at a time


@dataclass(frozen=True)
class Grid:
    """Where prints are taken in each stretch of sound, in samples."""

    step: int
    lead: int  # the first starts this long before the stretch

    def spans(self, timeline: Timeline) -> NDArray:
        """The seconds of the original that each print hears: (print, 2)."""
        starts = [np.arange(start - self.lead, end, self.step) for start, end in timeline.kept]
        return np.add.outer(np.concatenate([np.empty(0), *starts]), [0, LENGTH]) / SAMPLE_RATE

    def prints(self, chunks: Iterable[Chunk]) -> Floats:
        """(print, dimension)"""
        parts = [part for stretch in _stretches(chunks) for part in self._of_stretch(stretch)]
        return np.concatenate([np.empty((0, DIMENSIONS), np.float32), *parts])

    def _of_stretch(self, samples: Iterable[Pcm]) -> Iterator[Floats]:
        held: Pcm = np.zeros(self.lead, np.int16)
        for block in regroup(chain(samples, [np.zeros(LENGTH - 1, np.int16)]), BLOCK):
            held = np.concatenate([held, block])
            if len(held) >= LENGTH:
                yield (prints := _prints(held, self.step))
                held = held[len(prints) * self.step :]


STORED = Grid(TILE, 0)  # an upload's
DENSE = Grid(HOP // 2, 6 * HOP)  # a query's or a block's, one of which lines up with each stored print of a copy


def _stretches(chunks: Iterable[Chunk]) -> Iterator[Iterator[Pcm]]:
    heard = 0

    def trimmed_before(chunk: Chunk) -> int:
        nonlocal heard
        heard += len(chunk.samples)
        return chunk.end - heard

    return ((chunk.samples for chunk in own) for _, own in groupby(chunks, trimmed_before))


def _prints(samples: Pcm, step: int) -> Floats:
    hop = min(step, HOP)
    frames = sliding_window_view(as_floats(samples), FRAME)[::hop] * _window()
    spectra = np.abs(np.fft.rfft(frames, norm="ortho")[:, LOWEST_BIN : LOWEST_BIN + BANDS * BAND_BINS]) ** POWER
    # What is left differs from its neighbours in pitch and in time. Hums and onsets are common to many recordings.
    less_mean = np.eye(BAND_BINS, dtype=np.float32) - 1 / BAND_BINS  # NumPy is slow to average so few values
    detail = (spectra.reshape(-1, BAND_BINS) @ less_mean).reshape(len(frames), -1)
    rows = np.arange(0, len(samples) - LENGTH + 1, step)[:, None] // hop + np.arange(FRAMES) * (HOP // hop)
    patches = detail[rows]
    patches -= patches.mean(axis=1, keepdims=True)
    cells = unit(patches.reshape(len(rows), -1))
    # A beep fills few cells, and any other of its pitch fills the same. Its print is shortened, so it proves less.
    squares = np.square(cells)
    filled = 1 / (np.einsum("pc,pc->p", squares, squares) + 1e-12)
    return unit(cells @ _projection()) * np.sqrt(np.minimum(1, filled / ENOUGH_CELLS))[:, None]


@cache
def _window() -> Floats:
    return np.hanning(FRAME + 1)[:-1].astype(np.float32)


@cache
def _projection() -> Floats:
    """Random signs, from a hash: stored prints depend on them, and NumPy's generators may change."""
    count = FRAMES * BANDS * BAND_BINS * DIMENSIONS
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"earmark").digest(count // 8), np.uint8))
    return (2 * bits.astype(np.float32) - 1).reshape(-1, DIMENSIONS)
