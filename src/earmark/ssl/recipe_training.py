"""Trains a recipe on labelled clips: in epochs, keeping the one that does best on groups that are held out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from earmark.errors import EarmarkError
from earmark.ingest.samples import Floats
from earmark.metrics import measure
from earmark.progress import Advance
from earmark.settings.recipes import Recipe
from earmark.ssl.augment import TEACHER_SPEEDS, change_speed, reverberate
from earmark.ssl.classifier import (
    Classifier,
    batch_of,
    build_network,
    crop_length,
    frames_of,
    hear,
    probabilities,
    tags_of,
)
from earmark.ssl.device import best_device, fast_precision
from earmark.ssl.fitting import descend, masked_loss, seeded
from earmark.ssl.heads import fit_head
from earmark.ssl.holdout import held_out_groups

MOMENTUM = 0.9
SGD_DECAY = 0.001
SHARPNESSES = np.geomspace(0.5, 16, 21)
USUAL_SHARPNESS = 3.0  # where nothing is held out


def train_recipe(
    recipe: Recipe, clips: Iterable[Floats], targets: NDArray, groups: list[str], seed: int, advance: Advance
) -> Classifier:
    """`targets` is (clip, class), with NaN where it is unknown. Each epoch advances by one."""
    classes, is_held = targets.shape[1], _held_out(targets, groups, recipe.validation)
    is_exclusive = classes > 1 and bool((targets.sum(axis=1) <= 1).all())
    if is_exclusive and not targets.any(axis=1).all():
        targets = np.column_stack([targets, 1 - targets.sum(axis=1)])
    if recipe.network == "cnn-ctc" and not is_exclusive:
        raise EarmarkError("cnn-ctc needs two or more classes, and at most one for each clip.")
    with seeded(seed) as rng:
        versions = [
            [frames_of(each, recipe) for each in ([audio] if held else _augmented(audio, recipe, rng))]
            for audio, held in zip(clips, is_held, strict=True)
        ]
        owners = np.repeat(np.arange(len(versions)), list(map(len, versions)))
        frames, is_held = [each for own in versions for each in own], is_held[owners]
        network = build_network(recipe, frames[0].shape[1], targets.shape[1]).to(best_device())
        model = Classifier(recipe, network, frames[0].shape[1], classes, targets.shape[1], is_exclusive, {})
        if recipe.network != "none" or recipe.head == "network":
            model = replace(model, curves=_fit_network(model, frames, targets[owners], is_held, rng, advance))
    return model if recipe.head == "network" else _with_head(model, frames, targets[owners], is_held)


def _held_out(targets: NDArray, groups: list[str], share: float) -> NDArray:
    classes = {row: list(map(str, np.flatnonzero(own == 1))) for row, own in enumerate(targets)}
    held = held_out_groups(classes, dict(enumerate(groups)), dict(enumerate(groups)), share) if share else set()
    return np.array([group in held for group in groups])


def _augmented(audio: Floats, recipe: Recipe, rng: np.random.Generator) -> list[Floats]:
    """Copies are added, so they make an epoch longer."""
    sped = [change_speed(audio, speed) for speed in TEACHER_SPEEDS if recipe.speed]
    return [audio, *sped, *([reverberate(audio, rng)] if recipe.reverb else [])]


def _fit_network(
    model: Classifier,
    frames: list[Tensor],
    targets: NDArray,
    is_held: NDArray,
    rng: np.random.Generator,
    advance: Advance,
) -> dict[str, list[float]]:
    recipe, network, device = model.recipe, model.network, best_device()
    sizes = (targets[~is_held] == 1).sum(axis=0).clip(1)
    weights = torch.tensor(sizes.max() / sizes if recipe.class_weights else sizes * 0 + 1, device=device).float()
    kind = partial(torch.optim.SGD, momentum=MOMENTUM, weight_decay=SGD_DECAY)
    optimiser = (kind if recipe.optimiser == "sgd" else torch.optim.Adam)(network.parameters(), recipe.learning_rate)

    def epoch() -> Iterator[tuple[Tensor, ...]]:
        order = rng.permutation(np.flatnonzero(~is_held))
        order = np.resize(order, max(2, len(order)))  # batch normalisation needs two
        for rows in np.array_split(order, max(1, min(round(len(order) / recipe.batch), len(order) // 2))):
            yield *batch_of([_crop(frames[row], recipe, rng) for row in rows], device), torch.from_numpy(targets[rows])

    def loss(batch: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
        with fast_precision(device):
            logits = network(batch, mask)
        return _loss(model, logits.float(), wanted.float(), weights)

    curves: dict[str, list[float]] = defaultdict(list)
    best, kept = (-np.inf, 0.0), network.state_dict()
    held, truth = [frames[row] for row in np.flatnonzero(is_held)], targets[is_held]
    for _ in range(recipe.epochs):
        network.train()
        curves["training loss"].append(float(np.mean(descend(optimiser, epoch(), loss, lambda steps: None))))
        if not np.isfinite(curves["training loss"][-1]):
            raise EarmarkError(f"Training diverged at a learning_rate of {recipe.learning_rate:g}. Lower it.")
        if held:
            logits = hear(network, held, recipe).logits
            scores = probabilities(logits, model.is_exclusive).numpy()
            metrics = measure(truth, scores, tags_of(scores, model.is_exclusive))
            held_loss = float(_loss(model, logits, torch.from_numpy(truth).float(), weights.cpu()))
            for name, value in (("loss", held_loss), ("accuracy", metrics.accuracy), ("F1", metrics.f1)):
                curves[f"validation {name}"].append(value)
            if (figures := (getattr(metrics, recipe.select), -held_loss)) > best:
                best, kept = figures, deepcopy(network.state_dict())
        advance(1)
    network.load_state_dict(kept)
    network.eval()
    return dict(curves)


def _crop(frames: Tensor, recipe: Recipe, rng: np.random.Generator) -> Tensor:
    length = crop_length(frames, recipe)
    start = rng.integers(len(frames) - length + 1)
    return frames[start : start + length]


def _loss(model: Classifier, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    if not model.is_exclusive:
        return masked_loss(logits, targets, weights)
    likelihoods = logits if model.recipe.network == "cnn-ctc" else logits.log_softmax(1)
    return functional.nll_loss(likelihoods, targets.argmax(1), weights)


def _with_head(model: Classifier, frames: list[Tensor], targets: NDArray, is_held: NDArray) -> Classifier:
    """Its margins are scaled on the held-out clips, and it is then fitted to those too."""
    vectors, sharpness = hear(model.network, frames, model.recipe).embeddings, USUAL_SHARPNESS
    if is_held.any():
        margins = torch.from_numpy(
            fit_head(vectors[~is_held], targets[~is_held], model.recipe).margins(vectors[is_held])
        )
        truth = torch.from_numpy(targets[is_held]).to(margins)
        loss = functional.cross_entropy if model.is_exclusive else masked_loss
        sharpness = min(SHARPNESSES.tolist(), key=lambda each: float(loss(each * margins, truth)))
    return replace(model, head=fit_head(vectors, targets, model.recipe), sharpness=sharpness)
