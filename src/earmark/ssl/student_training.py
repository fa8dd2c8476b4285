"""Retrains the student to give the labels and pseudo-labels, and the teacher's embedding, from distorted audio."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from earmark.ingest.samples import Floats, Pcm
from earmark.progress import Advance
from earmark.serving.encoder import unit
from earmark.serving.frontend import DB_PER_UNIT, MELS, TILE, log_mel
from earmark.serving.synthetic import foreign_sound
from earmark.settings import Settings
from earmark.ssl.augment import random_colour, random_crop
from earmark.ssl.device import best_device
from earmark.ssl.fitting import half_balanced, masked_loss, optimise, seeded
from earmark.ssl.student import Student

BATCH = 32
TILES = 2  # in an example
PROJECTION_TILES = 1500
FOREIGN_SOUNDS = 500
FOREIGN_SHARE = 0.2  # of the examples
MIXED_SHARE = 0.4  # of the examples, which have another mixed in
SPLICED_SHARE = 0.15  # which end with another, so that a short sound is heard beside its surroundings
FULLY_AUDIBLE = 0.4  # of a mixture
FROZEN_SHARE = 0.02  # of a pretrained trunk's weights: its first layers, which hold few and cost most to train
TRUNK_RATE = 8e-4
PLAIN_TRUNK_RATE = 3e-3
PROJECTION_RATE = 1e-3
HEAD_RATE = 1e-2
LOGIT_GAIN = 4.0
EMBEDDING_WEIGHT = 8.0


@dataclass(frozen=True)
class Lessons:
    """For each excerpt: its audio, its targets (NaN where unknown) and the teacher's (tile, channel) view of it."""

    audio: list[Pcm]
    targets: NDArray[np.float32]
    embeddings: list[Floats]


def train_student(lessons: Lessons, settings: Settings, advance: Advance) -> Student:
    device = best_device()
    classes = lessons.targets.shape[1]
    weights = half_balanced(lessons.targets)
    with seeded(settings.training.seed) as rng:
        student = Student(settings.trunk).to(device)
        drawn = rng.choice(len(weights), PROJECTION_TILES, p=weights)
        student.fit_projection(np.stack([random_crop(lessons.audio[i], TILE, rng)[0] for i in drawn]))
        lessons, weights = _with_foreign_sounds(lessons, weights, settings.student.steps, rng)
        classifier = nn.Linear(student.dimensions, classes, device=device)
        imitator = nn.Linear(student.dimensions, lessons.embeddings[0].shape[1], device=device)

        def loss() -> Tensor:
            tiles, targets, embeddings = (torch.from_numpy(part).to(device) for part in _batch(lessons, weights, rng))
            windows = functional.normalize(student(tiles).unflatten(0, (BATCH, TILES)).mean(1))
            logits = LOGIT_GAIN * classifier(windows) - np.log(max(1, classes - 1))
            unlike = (embeddings.norm(dim=1) - (functional.normalize(imitator(windows)) * embeddings).sum(1)).mean()
            return masked_loss(logits, targets) + EMBEDDING_WEIGHT * unlike

        student.projection.train()  # the trunk's batch statistics stay as they were pretrained
        groups = [
            {"params": _thaw(student), "lr": TRUNK_RATE if student.trunk.is_pretrained else PLAIN_TRUNK_RATE},
            {"params": student.projection.parameters(), "lr": PROJECTION_RATE},
            {"params": [*classifier.parameters(), *imitator.parameters()], "lr": HEAD_RATE},
        ]
        optimise(groups, settings.student.steps, loss, advance)
    return student.eval()


def _with_foreign_sounds(
    lessons: Lessons, weights: NDArray, steps: int, rng: np.random.Generator
) -> tuple[Lessons, NDArray]:
    """Adds generated sounds, which have no class and no embedding to imitate."""
    count = min(FOREIGN_SOUNDS, 2 * steps)
    audio = [foreign_sound(3 * TILE, rng) for _ in range(count)]
    targets = np.pad(lessons.targets, ((0, count), (0, 0)))
    embeddings = lessons.embeddings + [np.zeros_like(lessons.embeddings[0][:1])] * count
    weights = np.concatenate([(1 - FOREIGN_SHARE) * weights, np.full(count, FOREIGN_SHARE / count)])
    return Lessons(lessons.audio + audio, targets, embeddings), weights


def _thaw(student: Student) -> list[nn.Parameter]:
    parameters = list(student.trunk.parameters())
    shares = np.cumsum([parameter.numel() for parameter in parameters], dtype=float)
    for parameter, share in zip(parameters, shares / shares[-1], strict=True):
        parameter.requires_grad = bool(share > FROZEN_SHARE or not student.trunk.is_pretrained)
    return [parameter for parameter in parameters if parameter.requires_grad]


def _batch(lessons: Lessons, weights: NDArray, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    drawn = rng.choice(len(weights), BATCH, p=weights)
    chance = rng.random((BATCH, 1))
    is_spliced = chance > 1 - SPLICED_SHARE
    own = np.select([chance < MIXED_SHARE, is_spliced], [rng.uniform(0.5, 1, (BATCH, 1)), 0.5], 1).astype(np.float32)

    def mixed(values: NDArray) -> Floats:
        return np.where(own < 1, own * values + (1 - own) * np.roll(values, 1, axis=0), values)

    crops, places = zip(*(random_crop(lessons.audio[i], TILES * TILE, rng) for i in drawn), strict=True)
    embeddings = np.stack([_embedding(lessons.embeddings[i], place) for i, place in zip(drawn, places, strict=True)])
    audio = np.stack(crops)
    spliced = np.concatenate([audio[:, :TILE], np.roll(audio, 1, axis=0)[:, TILE:]], axis=1)
    audio = np.where(is_spliced, spliced, mixed(audio))
    colours = random_colour(BATCH, MELS, rng).repeat(TILES, axis=0)[..., None] / np.float32(DB_PER_UNIT)
    tiles = log_mel(audio.reshape(-1, TILE)) + colours
    # Both sounds of a mixture are present, the fainter as far as it can be heard.
    audible = np.minimum(1, (1 - own) / FULLY_AUDIBLE)
    targets = lessons.targets[drawn]
    return (
        tiles,
        np.where(own < 1, np.maximum(targets, audible * np.roll(targets, 1, axis=0)), targets),
        mixed(embeddings),
    )


def _embedding(tiles: Floats, place: slice) -> Floats:
    """What the teacher heard just there, with some of what it heard in the whole excerpt."""
    first = min(round(place.start / TILE), len(tiles) - 1)
    return unit(tiles[first : first + TILES].mean(axis=0) + tiles.mean(axis=0) / 2)
