"""The one front end, for training and serving alike: audio as tiles, and tiles as log-mel spectrograms."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.ingest.samples import Chunk, Floats, Pcm, as_floats
from earmark.times import SAMPLE_RATE, Timeline

HOP = 160  # samples, 10 ms
FRAME = 400  # samples, 25 ms
FFT = 512  # samples
MELS = 80
LOWEST_HZ = 30
TILE = 96 * HOP  # samples, 0.96 s
LEAST_REST = TILE // 4  # samples; a shorter end of a stretch gets no tile of its own
RANGE_DB = 80  # below a spectrogram's peak
DB_PER_UNIT = 16


def tile_count(length: int) -> int:
    """How many tiles a stretch of so many samples has."""
    return max(1, (length + TILE - LEAST_REST) // TILE)


def tile_spans(timeline: Timeline) -> NDArray[np.float64]:
    """The seconds of the original that each tile stands for; together they are just what was kept: (tile, 2)."""
    edges = [np.append(start + TILE * np.arange(tile_count(end - start)), end) for start, end in timeline.kept]
    spans = [np.stack([each[:-1], each[1:]], axis=1) for each in edges]
    return np.concatenate([np.empty((0, 2)), *spans]) / SAMPLE_RATE


def cut_tiles(chunks: Iterable[Chunk]) -> Iterator[Pcm]:
    """Each stretch's tiles, as (tile, sample). No tile spans a cut, and none is padded with silence."""
    recent: Pcm = np.empty(0, np.int16)  # the stretch's last whole tile, then what has come since
    used = 0
    end = None
    for chunk in chunks:
        if chunk.start != end:
            yield from _last_tile(recent, used)
            recent, used = recent[:0], 0
        recent, end = np.concatenate([recent, chunk.samples]), chunk.end
        if whole := (len(recent) - used) // TILE * TILE:
            yield recent[used : used + whole].reshape(-1, TILE)
            recent, used = recent[used + whole - TILE :], TILE
    yield from _last_tile(recent, used)


def _last_tile(recent: Pcm, used: int) -> Iterator[Pcm]:
    """It reaches back into the tile before it; a stretch shorter than a tile is looped."""
    if len(recent) - used >= (LEAST_REST if used else 1):
        yield np.resize(recent[-TILE:], (1, TILE))


def log_mel(audio: NDArray) -> Floats:
    """Decibels below each spectrogram's peak, scaled to about ±2.5: (batch, sample) -> (batch, mel, frame)."""
    margin = (FRAME - HOP) // 2
    padded = np.pad(as_floats(audio), ((0, 0), (margin, margin + FFT - FRAME)))
    clips, window = sliding_window_view(padded, FFT, axis=1)[:, ::HOP], _padded_window()
    # One at a time stays in the processor's cache. Without a `norm`, NumPy transforms in double precision, slowly.
    power = np.stack([np.abs(np.fft.rfft(frames * window, norm="ortho")) ** 2 @ mel_filters() for frames in clips])
    power += np.float32(1e-20)
    relative = np.maximum(power / power.max(axis=(1, 2), keepdims=True), np.float32(10 ** (-RANGE_DB / 10)))
    return np.ascontiguousarray(((10 * np.log10(relative) + RANGE_DB / 2) / DB_PER_UNIT).transpose(0, 2, 1))


@cache
def hann_window() -> Floats:
    return np.hanning(FRAME + 1)[:-1].astype(np.float32)


@cache
def _padded_window() -> Floats:
    return np.pad(hann_window(), (0, FFT - FRAME))


@cache
def mel_filters(count: int = MELS, fft: int = FFT, lowest_hz: float = LOWEST_HZ) -> Floats:
    """Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz: (bin, mel)."""
    per_log_hz = 27 / np.log(6.4)
    mels = np.linspace(lowest_hz * 3 / 200, 15 + per_log_hz * np.log(SAMPLE_RATE / 2000), count + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) / per_log_hz))
    bins_hz = np.fft.rfftfreq(fft, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins_hz, each, [0, 2 / (each[2] - each[0]), 0]) for each in sliding_window_view(edges_hz, 3)]
    return np.stack(triangles, axis=1).astype(np.float32)
