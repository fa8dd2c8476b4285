"""The student's view of its lessons: short crops that are distorted, mixed, spliced or laid over other sounds."""

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.serving.frontend import DB_PER_UNIT, MELS, TILE, log_mel
from earmark.ssl.augment import random_colour, random_crop
from earmark.ssl.lessons import TILES, Lesson

MIXED_SHARE = 0.4  # of the examples, which have another mixed in
SPLICED_SHARE = 0.15  # which end with another, so that a short sound is heard beside its surroundings
FULLY_AUDIBLE = 0.4  # of a mixture
BACKED_SHARE = 0.35  # of the rest, which lie over a generated sound that the student must hear through
FAINTEST_BACKGROUND_DB = -18


def batch(drawn: list[Lesson], backgrounds: list[Lesson], rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Each example's log-mel tiles, its targets and the embedding to imitate."""
    chance = rng.random((len(drawn), 1))
    is_spliced = chance > 1 - SPLICED_SHARE
    own = np.select([chance < MIXED_SHARE, is_spliced], [rng.uniform(0.5, 1, chance.shape), 0.5], 1).astype(np.float32)

    def mixed(values: NDArray) -> Floats:
        return own * values + (1 - own) * np.roll(values, 1, axis=0)

    crops, starts = zip(*(random_crop(lesson.audio, TILES * TILE, rng) for lesson in drawn), strict=True)
    targets, embeddings = map(np.stack, zip(*map(Lesson.at, drawn, starts), strict=True))
    audio = np.stack(crops)
    spliced = np.concatenate([audio[:, :TILE], np.roll(audio, 1, axis=0)[:, TILE:]], axis=1)
    audio = np.where(is_spliced, spliced, mixed(audio))
    for row in np.flatnonzero((own == 1) & (rng.random(chance.shape) < BACKED_SHARE)) if backgrounds else ():
        background, _ = random_crop(backgrounds[rng.integers(len(backgrounds))].audio, TILES * TILE, rng)
        audio[row] += background * 10 ** (rng.uniform(FAINTEST_BACKGROUND_DB, 0) / 20)
    colours = random_colour(len(drawn), MELS, rng).repeat(TILES, axis=0)[..., None] / np.float32(DB_PER_UNIT)
    # Both sounds of a mixture are present, the fainter as far as it can be heard.
    fainter = np.minimum(1, (1 - own) / FULLY_AUDIBLE) * np.roll(targets, 1, axis=0)
    targets = np.where(own < 1, np.maximum(targets, fainter), targets)
    return log_mel(audio.reshape(-1, TILE)) + colours, targets, mixed(embeddings)
