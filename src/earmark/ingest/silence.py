"""Trims silence from a stream. It keeps what pydub's `split_on_silence` keeps."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import FULL_SCALE, Chunk, Pcm, regroup
from earmark.settings import SilenceSettings
from earmark.times import SAMPLE_RATE

MS = SAMPLE_RATE // 1000  # samples in a millisecond, pydub's unit
BLOCK = 60 * SAMPLE_RATE  # a quiet recording's threshold looks this far ahead
FLOOR_DBFS = -85.0  # the threshold is never lowered into dither


def trim(blocks: Iterable[Pcm], settings: SilenceSettings, first: int = 0) -> Iterator[Chunk]:
    """The parts of `blocks` that are not silence. `first` is the position of their first sample in the original."""
    reach_ms = settings.min_silence_len + settings.keep_silence  # how far a millisecond's fate looks each way
    held = np.empty(0, np.int16)
    decided_ms = 0  # of `held`
    gone_ms = 0  # before `held`
    loudest = 0.0
    groups = regroup(blocks, BLOCK)
    block = next(groups, None)
    while block is not None:
        held = np.concatenate([held, block])
        block = next(groups, None)
        length_ms = round(1000 * ((gone_ms * MS + len(held)) / SAMPLE_RATE)) - gone_ms  # rounded as pydub does
        starts, powers = _slice_powers(held, length_ms, settings, is_end=block is None)
        loudest = max(loudest, powers.max(initial=0))
        silent_starts = starts[powers < _silent_power(loudest, settings)]
        until_ms = length_ms if block is None else max(decided_ms, length_ms - reach_ms)
        for start_ms, end_ms in _kept_ranges(silent_starts, length_ms, settings):
            start_ms, end_ms = max(start_ms, decided_ms), min(end_ms, until_ms)
            if start_ms < end_ms and len(samples := held[start_ms * MS : end_ms * MS]):
                yield Chunk(first + (gone_ms + start_ms) * MS, samples)
        dropped_ms = max(0, until_ms - reach_ms) // settings.seek_step * settings.seek_step
        held, gone_ms, decided_ms = held[dropped_ms * MS :], gone_ms + dropped_ms, until_ms - dropped_ms


def _slice_powers(samples: Pcm, length_ms: int, settings: SilenceSettings, is_end: bool) -> tuple[NDArray, NDArray]:
    """The start and the mean square of each slice that pydub would try."""
    whole = np.pad(samples, (0, max(0, length_ms * MS - len(samples))))[: length_ms * MS].reshape(-1, MS)
    energy = np.concatenate([[0], np.einsum("ms,ms->m", whole, whole, dtype=np.int64).cumsum()])
    # Unlike pydub, a clip shorter than one slice is judged too: as a whole.
    slice_ms = min(settings.min_silence_len, length_ms) if is_end else settings.min_silence_len
    starts = np.arange(0, length_ms - slice_ms + 1, settings.seek_step)
    if is_end:
        starts = np.append(starts, length_ms - slice_ms)
    return starts, (energy[starts + slice_ms] - energy[starts]) / max(1, slice_ms * MS)


def _silent_power(loudest: float, settings: SilenceSettings) -> float:
    """Slices with a mean square below this are silent. pydub rounds the RMS down before it compares."""
    rms = FULL_SCALE * 10 ** (settings.silence_thresh / 20)
    if settings.quiet_margin:
        rms = min(rms, max(loudest**0.5 * 10 ** (-settings.quiet_margin / 20), FULL_SCALE * 10 ** (FLOOR_DBFS / 20)))
    return (int(rms) + 1) ** 2


def _kept_ranges(silent_starts: NDArray, length_ms: int, settings: SilenceSettings) -> list[tuple[int, int]]:
    """The gaps between silent slices, widened by `keep_silence` and joined where they then meet."""
    starts = np.concatenate([[0], silent_starts + settings.min_silence_len])
    ends = np.concatenate([silent_starts, [length_ms]])
    ranges: list[tuple[int, int]] = []
    for start, end in zip(starts[starts < ends].tolist(), ends[starts < ends].tolist(), strict=True):
        start -= settings.keep_silence
        if ranges and start <= ranges[-1][1]:
            start = ranges.pop()[0]
        ranges.append((start, end + settings.keep_silence))
    return ranges
