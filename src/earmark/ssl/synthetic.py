"""Random generated sounds, varied enough to show how a trunk's channels respond."""

import numpy as np

from earmark.ingest.samples import Floats
from earmark.times import SAMPLE_RATE


def random_sound(length: int, rng: np.random.Generator) -> Floats:
    """One to three voices, each a tone or a noise under an envelope, over a noise floor."""
    sound = coloured_noise(length, rng) * 10 ** rng.uniform(-3, -0.5)
    for _ in range(rng.integers(1, 4)):
        voice = _tone(length, rng) if rng.random() < 0.4 else coloured_noise(length, rng)
        sound += voice * _envelope(length, rng) * 10 ** rng.uniform(-1, 0)
    return (sound / np.abs(sound).max()).astype(np.float32)


def coloured_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    """At unit level, with a random slope and random resonances."""
    octaves = np.log2(np.maximum(np.fft.rfftfreq(length, 1 / SAMPLE_RATE), 40) / 40)
    bumps = np.interp(octaves, np.linspace(0, 8, 12), rng.normal(0, rng.uniform(0, 8), 12))
    noise = np.fft.irfft(
        np.fft.rfft(rng.normal(size=length)) * 10 ** ((rng.uniform(-8, 1) * octaves + bumps) / 20), length
    )
    return noise / noise.std()


def _tone(length: int, rng: np.random.Generator) -> np.ndarray:
    knots = rng.integers(2, 10)
    glide = np.interp(np.linspace(0, 1, length), np.linspace(0, 1, knots), rng.normal(0, rng.uniform(0, 0.3), knots))
    hz = 70 * 2 ** (rng.uniform(0, 5) + glide)
    phase = (2 * np.pi * np.cumsum(hz) / SAMPLE_RATE % (2 * np.pi)).astype(np.float32)
    harmonics = np.arange(1, max(2, min(int(rng.integers(2, 24)), int(SAMPLE_RATE / 2 / hz.max()))), dtype=np.float32)
    tone = (rng.lognormal(0, 1, len(harmonics)) / harmonics) @ np.sin(harmonics[:, None] * phase)
    return tone / tone.std()


def _envelope(length: int, rng: np.random.Generator) -> np.ndarray:
    seconds = np.arange(length) / SAMPLE_RATE
    kind = rng.integers(3)
    if kind == 0:  # struck, once or again and again
        return 3 * np.exp(-((seconds + rng.random()) % 10 ** rng.uniform(-1.3, 0.2)) / 10 ** rng.uniform(-2.3, -0.7))
    if kind == 1:  # swelling and fading
        knots = rng.integers(3, 14)
        return np.interp(seconds, np.linspace(0, seconds[-1], knots), rng.random(knots) ** 3)
    return np.ones(length)
