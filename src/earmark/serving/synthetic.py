"""Generated sounds that belong to no class: tones, noises, clatter, and imitations of speech and music.

They stand in for everything that nobody labelled, so that a model has heard something that it must not tag.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from earmark.ingest.samples import FULL_SCALE, Pcm
from earmark.times import SAMPLE_RATE, to_samples

FORMANT_RANGES_HZ = ((250, 850), (800, 2400), (2300, 3200), (3300, 4300))
SCALE = (0, 2, 4, 5, 7, 9, 11, 12)  # semitones
CONTROL = 80  # samples between the values of a slowly changing curve


def foreign_sound(length: int, rng: Generator) -> Pcm:
    makers = (_speech, _music, _music, _band, _band, _clatter, _clatter, _voices, _voices, coloured_noise)
    return as_recorded(makers[rng.integers(len(makers))](length, rng), rng)


def as_recorded(sound: NDArray, rng: Generator) -> Pcm:
    """With some noise, and often a room's echo."""
    sound = sound / (sound.std() + 1e-9)
    if rng.random() < 0.6:
        sound = _in_a_room(sound, rng)
    sound = sound + coloured_noise(len(sound), rng) * 10 ** rng.uniform(-3, -0.6)
    return (sound / np.abs(sound).max() * (FULL_SCALE - 1)).astype(np.int16)


def coloured_noise(length: int, rng: Generator) -> NDArray:
    """At unit level, with a random slope and random resonances."""
    octaves = np.log2(np.maximum(np.fft.rfftfreq(length, 1 / SAMPLE_RATE), 40) / 40)
    bumps = np.interp(octaves, np.linspace(0, 8, 12), rng.normal(0, rng.uniform(0, 8), 12))
    gains = 10 ** ((rng.uniform(-8, 1) * octaves + bumps) / 20)
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * gains, length)
    return noise / noise.std()


def _voices(length: int, rng: Generator) -> NDArray:
    """One to three tones or noises, each under an envelope."""
    sound = np.zeros(length)
    for _ in range(rng.integers(1, 4)):
        if rng.random() < 0.4:
            glide = _curve(rng.normal(0, rng.uniform(0, 0.3), 2 + rng.integers(1 + length // 2000)), length)
            voice = _tone(70 * 2 ** (rng.uniform(0, 5) + glide), _timbre(rng))
        else:
            voice = coloured_noise(length, rng)
        sound += voice * _envelope(length, rng) * 10 ** rng.uniform(-1, 0)
    return sound


def _speech(length: int, rng: Generator) -> NDArray:
    """Syllables of a wavering voice through moving formants, with hisses and pauses between them."""
    knots = 2 + int(length / SAMPLE_RATE * rng.uniform(6, 11))
    pitch_hz = rng.uniform(90, 240)
    hz = pitch_hz * 2 ** (
        _curve(rng.normal(0, 0.17, knots // 2 + 1), length) + _curve(rng.normal(0, 0.012, length // 150), length)
    )
    harmonics_hz = np.arange(1, int(5000 / pitch_hz))[:, None] * hz[::CONTROL]
    gains = np.zeros_like(harmonics_hz)
    for number, (low, high) in enumerate(FORMANT_RANGES_HZ):
        formant_hz = _curve(rng.uniform(low, high, knots), gains.shape[1])
        gains += rng.uniform(0.3, 0.7) ** number / (1 + ((harmonics_hz - formant_hz) / (70 + 30 * number)) ** 2)
    gains += 0.5 / (1 + (harmonics_hz / 300) ** 4)
    voice = _tone(hz, gains.repeat(CONTROL, axis=1)[:, :length])
    voiced = _curve((rng.random(knots) < 0.65) * rng.uniform(0.6, 1, knots), length) ** 2
    hissed = (_curve(1.0 * (rng.random(2 * knots) < 0.25), length) * (1 - voiced)) ** 3
    hiss = np.diff(rng.normal(size=length + 2), 2) * rng.uniform(0.03, 0.2)
    return (voice + coloured_noise(length, rng) * rng.uniform(0.02, 0.15)) * voiced + hiss * hissed


def _music(length: int, rng: Generator) -> NDArray:
    """A few instruments that play notes of one scale on a beat, often with drums."""
    beat, root_hz = to_samples(rng.uniform(0.11, 0.3)), 55 * 2 ** rng.random()
    places = np.arange(length) + rng.integers(8 * beat)
    sound = np.zeros(length)
    for _ in range(rng.integers(1, 5)):
        notes, within = np.divmod(places, beat * 2 ** rng.integers(4))
        vibrato = rng.choice([0, 0.015]) * np.sin(places * (2 * np.pi * 5.5 / SAMPLE_RATE))
        hz = root_hz * 2 ** (rng.integers(4) + rng.choice(SCALE, notes[-1] + 1)[notes] / 12 + vibrato)
        envelope = np.minimum(1, within / 150) * np.exp(-within / to_samples(10 ** rng.uniform(-1, 0.5)))
        sound += _tone(hz, _timbre(rng)) * envelope * rng.uniform(0.3, 1)
    for _ in range(rng.integers(4)):
        within = (places + beat * rng.integers(4)) % (beat * 2 ** rng.integers(3))
        sound += (
            coloured_noise(length, rng) * np.exp(-within / to_samples(rng.uniform(0.015, 0.1))) * rng.uniform(0.2, 2)
        )
    return sound


def _band(length: int, rng: Generator) -> NDArray:
    """Dense music, part of it overdriven."""
    driven = _music(length, rng)
    clean = _music(length, rng)
    return np.tanh(driven / driven.std() * 10 ** rng.uniform(-0.3, 1)) + clean / clean.std() * rng.uniform(0.2, 1.2)


def _clatter(length: int, rng: Generator) -> NDArray:
    """A few things that are knocked or set down at random moments, and ring."""
    times_s = np.arange(length) / SAMPLE_RATE
    spectrum = np.zeros(length // 2 + 1, complex)
    for _ in range(rng.integers(1, 4)):
        modes_hz = np.exp(rng.uniform(np.log(rng.uniform(100, 2500)), np.log(7500), (rng.integers(2, 9), 1)))
        decays_s = 10 ** rng.uniform(-2.2, -0.6) * rng.lognormal(0, 0.4, modes_hz.shape)
        ring = rng.lognormal(0, 0.7, len(modes_hz)) @ (
            np.sin(2 * np.pi * modes_hz * times_s) * np.exp(-times_s / decays_s)
        )
        ring += coloured_noise(length, rng) * np.exp(-times_s / 10 ** rng.uniform(-2.7, -1.3)) * rng.uniform(0.3, 4)
        strikes = np.zeros(length)
        count = 1 + rng.poisson(times_s[-1] * 10 ** rng.uniform(-0.5, 0.6))
        strikes[rng.integers(length, size=count)] = rng.lognormal(0, 0.8, count)
        spectrum += np.fft.rfft(ring) * np.fft.rfft(strikes)
    return np.fft.irfft(spectrum, length)


def _timbre(rng: Generator) -> NDArray:
    count = rng.integers(1, 24)
    return (rng.lognormal(0, 0.8, count) / np.arange(1, count + 1) ** rng.uniform(0.6, 1.8))[:, None]


def _tone(hz: NDArray, gains: NDArray) -> NDArray:
    """At unit level. `gains` is (harmonic, 1) or (harmonic, sample)."""
    gains = gains[: max(1, int(SAMPLE_RATE / 2 / hz.max()))].astype(np.float32)
    phase = (2 * np.pi * (np.cumsum(hz) / SAMPLE_RATE % 1)).astype(np.float32)
    tone = (gains * np.sin(np.arange(1, len(gains) + 1, dtype=np.float32)[:, None] * phase)).sum(axis=0)
    return tone / tone.std()


def _envelope(length: int, rng: Generator) -> NDArray:
    kind = rng.integers(3)
    if kind == 0:  # struck, once or again and again
        since_s = (np.arange(length) / SAMPLE_RATE + rng.random()) % 10 ** rng.uniform(-1.3, 0.2)
        return 3 * np.exp(-since_s / 10 ** rng.uniform(-2.3, -0.7))
    return _curve(rng.random(3 + rng.integers(1 + length // 1500)) ** 3, length) if kind == 1 else np.ones(length)


def _curve(knots: NDArray, length: int) -> NDArray:
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)


def _in_a_room(sound: NDArray, rng: Generator) -> NDArray:
    echoes = rng.normal(size=SAMPLE_RATE // 2) * np.exp(
        -np.arange(SAMPLE_RATE // 2) / to_samples(rng.uniform(0.02, 0.15))
    )
    wet = np.fft.irfft(np.fft.rfft(sound) * np.fft.rfft(echoes / np.linalg.norm(echoes), len(sound)), len(sound))
    return sound + wet * rng.uniform(0.1, 1)
