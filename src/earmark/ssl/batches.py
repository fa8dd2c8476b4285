"""The student's view of its lessons: short crops that are distorted, mixed, spliced or laid over other sounds."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earmark.serving.frontend import DB_PER_UNIT, MELS, TILE
from earmark.ssl.augment import random_colour, random_crop
from earmark.ssl.lessons import TILES, Lesson

MIXED_SHARE = 0.4  # of the examples, which have another mixed in
SPLICED_SHARE = 0.15  # which end with another, so that a short sound is heard beside its surroundings
FULLY_AUDIBLE = 0.4  # of a mixture
BACKED_SHARE = 0.35  # of the rest, which lie over a generated sound that the student must hear through
FAINTEST_BACKGROUND_DB = -18


class Batch(NamedTuple):
    audio: Tensor  # (tile, sample), with each example's tiles together
    colours: Tensor  # (tile, mel, 1), to add to the spectrograms
    targets: Tensor  # (example, class)
    embeddings: Tensor  # (example, channel), to imitate


def batch(drawn: list[Lesson], backgrounds: list[Lesson], rng: np.random.Generator) -> Batch:
    chance = rng.random((len(drawn), 1))
    is_spliced = chance > 1 - SPLICED_SHARE
    own = np.select([chance < MIXED_SHARE, is_spliced], [rng.uniform(0.5, 1, chance.shape), 0.5], 1).astype(np.float32)
    crops, starts = zip(*(random_crop(lesson.audio, TILES * TILE, rng) for lesson in drawn), strict=True)
    targets, embeddings = map(np.stack, zip(*map(Lesson.at, drawn, starts, strict=True), strict=True))
    audio = np.stack(crops)
    for row in np.flatnonzero(own < 1):
        if is_spliced[row]:
            audio[row, TILE:] = crops[row - 1][TILE:]
        else:
            audio[row] = own[row] * crops[row] + (1 - own[row]) * crops[row - 1]
    for row in np.flatnonzero((own == 1) & (rng.random(chance.shape) < BACKED_SHARE)) if backgrounds else ():
        background, _ = random_crop(backgrounds[rng.integers(len(backgrounds))].audio, TILES * TILE, rng)
        audio[row] += background * 10 ** (rng.uniform(FAINTEST_BACKGROUND_DB, 0) / 20)
    colours = random_colour(len(drawn), MELS, rng).repeat(TILES, axis=0)[..., None] / np.float32(DB_PER_UNIT)
    # Both sounds of a mixture are present, the fainter as far as it can be heard.
    fainter = np.minimum(1, (1 - own) / FULLY_AUDIBLE) * np.roll(targets, 1, axis=0)
    targets = np.where(own < 1, np.maximum(targets, fainter), targets)
    embeddings = own * embeddings + (1 - own) * np.roll(embeddings, 1, axis=0)
    return Batch(*map(torch.from_numpy, (audio.reshape(-1, TILE), colours, targets, embeddings)))
