"""Generated sounds that the student hears beside the user's, so that speech and music are no surprise to it."""

from functools import lru_cache

import numpy as np
from scipy.signal import resample
from threadpoolctl import threadpool_limits

from earmark.ingest.samples import Floats, Pcm, as_floats
from earmark.serving.frontend import TILE
from earmark.serving.synthetic import as_recorded, foreign_sound
from earmark.ssl.babble import babble
from earmark.ssl.backbones import extract_all
from earmark.ssl.frames import Frames
from earmark.ssl.hub import Source, voice_file

LENGTH = 3 * TILE
SOUNDS = 400
SPOKEN_SHARE = 0.375  # of that number, as well
SPEECH_REUSE = 2  # times that each moment of speech is heard, by another speaker in another room
PITCH_RANGE = (-0.2, 0.3)  # of the speed's logarithm: from a large man to a child


@lru_cache(maxsize=1)  # they are the same for every fold of an evaluation
def foreign_sounds(sources: tuple[Source, ...], voices: tuple[str, ...], most: int) -> list[tuple[Pcm, Frames]]:
    """Each sound with its frames."""
    rng = np.random.default_rng(0)
    count = min(SOUNDS, most)
    sounds = [foreign_sound(LENGTH, rng) for _ in range(count)]
    for voice in voices:
        share = round(SPOKEN_SHARE * count / len(voices))
        speech = babble(voice_file(voice), max(2, share // SPEECH_REUSE) * LENGTH, rng)
        sounds += [as_recorded(_another_speaker(speech, rng), rng) for _ in range(share)]
    with threadpool_limits(1, "blas"):  # NumPy's idle threads would spin against torch's
        return list(zip(sounds, extract_all(sources, map(as_floats, sounds)), strict=True))


def _another_speaker(speech: Floats, rng: np.random.Generator) -> Floats:
    needed = round(LENGTH * np.exp(rng.uniform(*PITCH_RANGE)))
    start = rng.integers(len(speech) - needed)
    return resample(speech[start : start + needed], LENGTH)
