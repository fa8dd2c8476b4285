"""The cochleagram: envelopes in half-cosine bands that are evenly spaced on the ear's own scale, the ERB scale."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from earmark.ingest.samples import Floats
from earmark.serving.frontend import HOP
from earmark.times import SAMPLE_RATE

LOWEST_HZ = 50
OVERLAP = 4  # bands for each ERB; the squares of their responses add up to 1
POINTS = 20  # of an envelope in each frame; at 2 kHz they carry the widest band
COMPRESSION = 0.3


def _erb(hz: NDArray | float) -> NDArray:
    return 9.265 * np.log1p(np.asarray(hz) / 228.8455)


@cache
def _centres() -> NDArray:
    low, high = _erb(LOWEST_HZ), _erb(SAMPLE_RATE / 2)
    return np.linspace(low, high, OVERLAP * int(high - low) + 1)[OVERLAP:-OVERLAP]


def centres_hz() -> NDArray:
    return 228.8455 * np.expm1(_centres() / 9.265)


def envelopes(audio: Floats) -> Floats:
    """Amplitudes every 10 ms: (time, band). Each band is shifted down to 0 Hz, which makes its transform short."""
    frames = -(-len(audio) // HOP)
    padded = fft.next_fast_len(frames + 10)  # so that the end does not ring into the start
    spectrum, hz = fft.rfft(audio, padded * HOP), fft.rfftfreq(padded * HOP, 1 / SAMPLE_RATE)
    half_width = OVERLAP * (_centres()[1] - _centres()[0])
    erbs = _erb(hz)
    shifted = np.zeros((len(_centres()), padded * POINTS), np.complex64)
    for band, centre in zip(shifted, _centres(), strict=True):
        own = slice(*np.searchsorted(erbs, [centre - half_width, centre + half_width]))
        band[: own.stop - own.start] = spectrum[own] * np.cos(np.pi / 2 * (erbs[own] - centre) / half_width)
    amplitudes = np.abs(fft.ifft(shifted)) * np.float32(2 * POINTS / HOP / OVERLAP**0.5)
    return amplitudes.reshape(len(shifted), padded, POINTS).mean(axis=2).T[:frames]


def cochleagram(audio: Floats) -> Floats:
    """(time, band), compressed as the ear does."""
    return envelopes(audio) ** np.float32(COMPRESSION)
