"""Changes to audio that leave its class as it was."""

import numpy as np
import torch
import torchaudio
from numpy.typing import NDArray
from scipy.signal import fftconvolve

from earmark.ingest.samples import Floats, Pcm, as_floats
from earmark.times import SAMPLE_RATE

TEACHER_SPEEDS = (0.9, 1.1)
STUDENT_SPEED_RANGE = 0.15  # of the speed's logarithm, each way
SILENT_EDGE_SHARE = 0.3
SILENT_EDGE = SAMPLE_RATE // 4  # samples, at most
COLOUR_DB = 3.0  # the deviation of a random equaliser's bands
COLOUR_BANDS = 5
REVERBERATION_S = (0.2, 0.9)  # until it is 60 dB down
REVERBERATION_DB = (-10, 3)  # beside the direct sound


def change_speed(audio: Floats, speed: float) -> Floats:
    """Faster or slower, with the pitch following."""
    if speed == 1:
        return audio
    return torchaudio.functional.speed(torch.from_numpy(audio), SAMPLE_RATE, speed)[0].numpy()


def reverberate(audio: Floats, rng: np.random.Generator) -> Floats:
    """In a made-up room, at the same length and level: the direct sound, then noise that dies away."""
    length = round(rng.uniform(*REVERBERATION_S) * SAMPLE_RATE)
    response = rng.normal(size=length) * np.geomspace(1, 1e-3, length)
    response *= 10 ** (rng.uniform(*REVERBERATION_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    heard = fftconvolve(audio, response)[: len(audio)]
    return (heard * np.linalg.norm(audio) / max(np.linalg.norm(heard), 1e-12)).astype(np.float32)


def random_crop(audio: Pcm, length: int, rng: np.random.Generator) -> tuple[Floats, int]:
    """`length` samples at unit level and a random speed, and where they started. Short audio is looped."""
    needed = round(length * np.exp(rng.uniform(-STUDENT_SPEED_RANGE, STUDENT_SPEED_RANGE)))
    start = int(rng.integers(max(0, len(audio) - needed) + 1))
    taken = torch.from_numpy(as_floats(np.resize(audio[start : start + needed], needed)))
    crop = torch.nn.functional.interpolate(taken[None, None], size=length, mode="linear")[0, 0].numpy()
    if rng.random() < SILENT_EDGE_SHARE:  # as trimming leaves around a sound
        edge = crop if rng.random() < 0.5 else crop[::-1]
        edge[: rng.integers(SILENT_EDGE)] *= 10 ** rng.uniform(-5, -1.5)
    return crop / (crop.std() + np.float32(1e-7)), start


def random_colour(count: int, mels: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Smooth equaliser curves in decibels, as different microphones and rooms give: (count, mel)."""
    knots = rng.normal(0, COLOUR_DB, (count, COLOUR_BANDS))
    places = np.linspace(0, COLOUR_BANDS - 1, mels)
    return np.stack([np.interp(places, range(COLOUR_BANDS), each) for each in knots]).astype(np.float32)
