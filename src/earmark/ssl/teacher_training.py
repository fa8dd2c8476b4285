"""Trains the teacher on labelled excerpts, and on the labels that spread from them over the pool."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from earmark.progress import Advance
from earmark.settings import Settings
from earmark.ssl.augment import TEACHER_SPEEDS
from earmark.ssl.device import best_device
from earmark.ssl.excerpts import Excerpt
from earmark.ssl.fitting import class_weights, half_balanced, masked_loss, optimise, seeded
from earmark.ssl.frames import Frames
from earmark.ssl.networks.layers import pad_batch
from earmark.ssl.parallel import agree, own_draws, share_of
from earmark.ssl.projection import Projection
from earmark.ssl.propagation import propagate
from earmark.ssl.teacher import Teacher, TeacherShape, embeddings

SPED_BUDGET_S = 600  # of labelled audio that is also heard at other speeds; large sets are varied enough
PROJECTION_EXCERPTS = 1500
WHITENING = 0.2
BATCH = 32
LABELLED_SHARE = 0.4  # of a batch, at least
LONGEST_CROP = 300  # frames
NETWORK_RATE = 1e-3
LINEAR_RATE = 2e-2
CHANNEL_DROPOUT = 0.1


def with_speeds(labelled: list[Excerpt], targets: NDArray) -> tuple[list[Excerpt], NDArray]:
    """Adds slower and faster copies, of the rarest classes first."""
    order = np.argsort(-class_weights(targets), kind="stable")
    sped = np.sort(order[np.cumsum([labelled[i].cost_s for i in order]) <= SPED_BUDGET_S])
    copies = [replace(labelled[i], speed=speed) for i in sped for speed in TEACHER_SPEEDS]
    return labelled + copies, np.concatenate([targets, targets[np.repeat(sped, len(TEACHER_SPEEDS))]])


def train_teacher(
    read: Callable[[Excerpt], Frames],
    labelled: list[Excerpt],
    targets: NDArray,
    groups: dict[int, str],
    pool: list[Excerpt],
    classes: list[str],
    settings: Settings,
    advance: Advance,
) -> Teacher:
    excerpts = labelled + pool
    with seeded(settings.training.seed) as rng:
        channels = [sum(layer.shape[1] for layer in layers) for layers in read(labelled[0])]
        shape = TeacherShape(
            classes, list(settings.backbone), channels, list(settings.teacher.networks), settings.teacher.width
        )
        teacher = Teacher(shape)
        sample = (read(excerpts[i]) for i in rng.permutation(len(excerpts))[:PROJECTION_EXCERPTS])
        _fit_projections(teacher, [[_sketch(layers, rng) for layers in frames] for frames in sample])
        agree(teacher.to(best_device()).state_dict().values())
        rng = own_draws(rng)
        clips = [teacher.reduce(read(excerpt)) for excerpt in excerpts]

        weights = class_weights(targets)
        if pool:
            vectors = embeddings(clips)
            real = np.flatnonzero([excerpt.speed == 1 for excerpt in labelled])
            spread = propagate(
                vectors[real], targets[real], [groups[labelled[i].content.id] for i in real], vectors[len(labelled) :]
            )
            share = max(LABELLED_SHARE, len(real) / (len(real) + len(pool)))
            weights = np.concatenate([share * weights, (1 - share) * half_balanced(spread)])
            targets = np.concatenate([targets, spread])

        length = min(LONGEST_CROP, max(map(len, clips))) if clips[0].is_cuda else 0  # cuDNN plans for each shape
        draw = partial(_draw, clips, targets, weights, length, rng)
        for kind, member in zip(shape.networks, teacher.members.train(), strict=True):
            parts = [
                {"params": member.get_submodule("network").parameters(), "lr": NETWORK_RATE},
                {"params": member.get_submodule("linear").parameters(), "lr": LINEAR_RATE},
            ]
            losses = optimise(parts, settings.teacher.steps, draw, partial(_loss, member), advance)
            teacher.curves[f"{kind} loss"] = losses
    return teacher.eval()


def _sketch(layers: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """The mean frame, and the mean of a random half: the directions in which clips differ, more than moments."""
    start = rng.integers(len(layers[0]) // 2 + 1)
    half = slice(start, start + max(1, len(layers[0]) // 2))
    return [np.stack([layer.mean(0, np.float32), layer[half].mean(0, np.float32)]) for layer in layers]


def _fit_projections(teacher: Teacher, sketches: list[Frames]) -> None:
    for projection, clips in zip(teacher.projections, zip(*sketches, strict=True), strict=True):
        assert isinstance(projection, Projection)
        samples = np.concatenate([np.concatenate(layers, axis=1) for layers in clips])
        projection.fit(torch.from_numpy(samples), [layer.shape[1] for layer in clips[0]], WHITENING)


def _draw(
    clips: list[Tensor], targets: NDArray, weights: NDArray, length: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    drawn = rng.choice(len(clips), share_of(BATCH), p=weights)
    return *pad_batch([_crop(clips[i], rng) for i in drawn], length), torch.from_numpy(targets[drawn])


def _loss(member: nn.Module, frames: Tensor, mask: Tensor, targets: Tensor) -> Tensor:
    logits = member(nn.functional.dropout1d(frames, CHANNEL_DROPOUT), mask)
    return masked_loss(logits, targets.to(logits))


def _crop(clip: Tensor, rng: np.random.Generator) -> Tensor:
    length = min(LONGEST_CROP, int(rng.integers((len(clip) + 1) // 2, len(clip) + 1)))
    start = rng.integers(len(clip) - length + 1)
    return clip[start : start + length]
