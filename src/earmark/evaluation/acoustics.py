"""Nine descriptions of how a clip sounds, against which a model's embeddings are compared."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, signal, stats

from earmark.ingest.samples import Floats, Pcm, as_floats
from earmark.serving.frontend import HOP
from earmark.ssl.cochleagram import COMPRESSION, centres_hz, envelopes
from earmark.times import SAMPLE_RATE

FRAME_S = HOP / SAMPLE_RATE
SHORTEST = 1024  # samples; shorter clips are padded
TINY = 1e-9  # of full scale, far below one bit
AUDIBLE = 0.03  # of the loudest frame's amplitude, or -30 dB; quieter frames are pauses
ATTACK = (0.1, 0.9)  # of the loudest frame's amplitude
YIN_WINDOW, SHORTEST_PERIOD, LONGEST_PERIOD = 512, 4, 320  # samples; pitches of 50 Hz to 4 kHz
STEPS = 32  # to which the cochleagram of a clip of any length is stretched
GAUSSIAN_WINDOW, GAUSSIAN_DEVIATION = 384, 64  # samples
RANGE_DB = 50  # of the Gaussian spectrogram
PATCH = 50  # frames, so that modulation rates are 2 Hz apart


def describe(audio: Pcm) -> dict[str, NDArray]:
    """Each feature as a vector whose length is the same for all clips. Seven have one element."""
    samples = np.pad(as_floats(audio), (0, max(SHORTEST - len(audio), 0)))
    bands = envelopes(samples).astype(np.float64) + TINY
    level = np.linalg.norm(bands, axis=1)
    audible = level >= AUDIBLE * level.max()
    heard = bands[audible]
    features = {
        "log attack time": _log_attack_time(level),
        "temporal centroid": np.average(np.arange(len(level)) + 0.5, weights=level) * FRAME_S,
        "spectral centroid": np.median(heard @ centres_hz() / heard.sum(axis=1)),
        "spectral flatness": np.median(stats.gmean(heard, axis=1) / heard.mean(axis=1)),
        "spectral variability": _variability(bands / level[:, None], audible),
        "aperiodicity": _aperiodicity(samples),
        "ERB energy": 20 * np.log10(np.median(level[audible])),
        "cochleagram": _stretched(bands**COMPRESSION),
        "modulation power spectrum": modulation_spectrum(samples),
    }
    return {name: np.ravel(value) for name, value in features.items()}


def modulation_spectrum(samples: Floats) -> NDArray:
    """In dB: (rate in time, in the order of `fftfreq(PATCH, FRAME_S)`; ripple in frequency, 1/8 cycle a kHz apart)."""
    frames = sliding_window_view(np.pad(samples, GAUSSIAN_WINDOW // 2), GAUSSIAN_WINDOW)[::HOP]
    window = signal.windows.gaussian(GAUSSIAN_WINDOW, GAUSSIAN_DEVIATION)
    decibels = 20 * np.log10(np.abs(fft.rfft(frames * window))[:, 1:] + TINY)
    above_floor = np.maximum(decibels - decibels.max() + RANGE_DB, 0)
    above_floor = np.pad(above_floor, ((0, max(PATCH - len(frames), 0)), (0, 0)))
    patches = sliding_window_view(above_floor, PATCH, axis=0)[:: PATCH // 2].swapaxes(1, 2)
    patches = (patches - patches.mean(axis=(1, 2), keepdims=True)) * signal.get_window("hann", PATCH)[:, None]
    return 10 * np.log10((np.abs(fft.rfft2(patches, norm="ortho")) ** 2).mean(axis=0) + 1)


def _log_attack_time(level: NDArray) -> float:
    start, end = (np.argmax(level >= share * level.max()) for share in ATTACK)
    return float(np.log10(max(int(end - start), 1) * FRAME_S))


def _variability(unit_spectra: NDArray, audible: NDArray) -> float:
    correlations = (unit_spectra[1:] * unit_spectra[:-1]).sum(axis=1)
    return float(1 - np.median(correlations[audible[1:] | audible[:-1]]))


def _aperiodicity(samples: Floats) -> float:
    """The least of YIN's normalised difference function: 0 for a periodic sound, and nearly 1 for noise."""
    frames = sliding_window_view(samples.astype(np.float64), YIN_WINDOW + LONGEST_PERIOD)[:: 2 * HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    running = np.pad(np.cumsum(frames**2, axis=1), ((0, 0), (1, 0)))
    audible = running[:, -1] >= AUDIBLE**2 * running[:, -1].max()
    frames, running = frames[audible], running[audible]
    energies = running[:, YIN_WINDOW:] - running[:, :-YIN_WINDOW]  # (frame, lag)
    products = signal.fftconvolve(frames, frames[:, YIN_WINDOW - 1 :: -1], "valid", axes=1)
    differences = np.maximum(energies[:, :1] + energies - 2 * products, 0)[:, 1:] + TINY**2
    normalised = differences * np.arange(1, LONGEST_PERIOD + 1) / differences.cumsum(axis=1)
    return float(np.median(normalised[:, SHORTEST_PERIOD - 1 :].min(axis=1).clip(max=1)))


def _stretched(bands: NDArray) -> NDArray:
    repeated = np.repeat(bands, -(-STEPS // len(bands)), axis=0)
    edges = np.arange(STEPS + 1) * len(repeated) // STEPS
    return np.add.reduceat(repeated, edges[:-1]) / np.diff(edges)[:, None]
