"""A TDNN or TCDCN recipe as the teacher. The student imitates what its frame-level layers make of a sound."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from earmark.ingest.samples import Floats, as_floats
from earmark.progress import Advance
from earmark.records.stored import Model
from earmark.settings.recipes import Recipe
from earmark.ssl.classifier import Classifier, build_network, frames_of, hear, probabilities
from earmark.ssl.device import best_device
from earmark.ssl.excerpts import Excerpt, read_audio
from earmark.ssl.frames import Frames
from earmark.ssl.holdout import by_first_key
from earmark.ssl.hub import Source
from earmark.ssl.networks.layers import Network, pad_batch
from earmark.ssl.recipe_training import train_recipe
from earmark.ssl.teacher import BATCH, WEIGHTS_PART, Teacher, TeacherShape
from earmark.store.files import Files

CENTRED_ON = 200  # excerpts
_NO_HEAD: dict[str, Any] = {"head": "network", "reduction": "none"}


class RecipeTeacher(nn.Module):
    centre: Tensor  # of the frame-level features, which without it would all point much the same way

    def __init__(self, classes: list[str], model: Classifier, centre: Tensor) -> None:
        super().__init__()
        self.shape = TeacherShape(classes, [], [model.inputs], [], model.recipe.width)
        self.network, self.curves = _with_head_as_last_layer(model), model.curves
        self._model = model
        self.register_buffer("centre", centre)

    @torch.no_grad()
    def reduce(self, frames: Frames) -> Tensor:
        """(time, channel)"""
        clip = torch.from_numpy(frames[0][0]).to(self.centre)
        return self.network.frame_level(*pad_batch([clip]))[0][0].T - self.centre

    @torch.no_grad()
    def predict(self, clips: list[Tensor]) -> Floats:
        whole = [clip + self.centre for clip in clips]
        logits = [self.network.read(*pad_batch(whole[at : at + BATCH]))[0] for at in range(0, len(whole), BATCH)]
        return probabilities(torch.cat(logits), self._model.is_exclusive)[:, : len(self.shape.classes)].cpu().numpy()

    def saved(self) -> tuple[dict[str, bytes], dict[str, Any]]:
        weights = {name: tensor.contiguous().cpu() for name, tensor in self.state_dict().items()}
        model = self._model
        paper = {"recipe": model.recipe.model_dump(), "outputs": model.outputs, "is_exclusive": model.is_exclusive}
        return {WEIGHTS_PART: safetensors.torch.save(weights)}, {"shape": asdict(self.shape), "paper": paper}


AnyTeacher = Teacher | RecipeTeacher


def load_teacher(files: Files, model: Model) -> AnyTeacher:
    shape, weights = TeacherShape(**model.facts["shape"]), safetensors.torch.load(model.read(files, WEIGHTS_PART))
    paper = model.facts.get("paper")
    teacher = RecipeTeacher(shape.classes, _untrained(shape, **paper), weights["centre"]) if paper else Teacher(shape)
    teacher.load_state_dict(weights)
    return teacher.to(best_device()).eval()


def sources_of(teacher: Model) -> tuple[Source, ...]:
    paper = teacher.facts.get("paper")
    return (Recipe(**paper["recipe"]).input,) if paper else tuple(teacher.facts["shape"]["backbones"])


def _untrained(shape: TeacherShape, recipe: dict[str, Any], outputs: int, is_exclusive: bool) -> Classifier:
    wanted, [inputs] = Recipe(**recipe), shape.channels
    network = build_network(wanted, inputs, outputs)
    return Classifier(wanted, network, inputs, len(shape.classes), outputs, is_exclusive, {})


def train_recipe_teacher(
    files: Files,
    labelled: list[Excerpt],
    targets: NDArray,
    groups: dict[int, str],
    classes: list[str],
    recipe: Recipe,
    seed: int,
    advance: Advance,
) -> RecipeTeacher:
    """It will hear excerpts as they are, so it is not trained on padding. Only a linear head can be stored."""
    recipe = recipe.model_copy(update={"pad": False} | ({} if recipe.head == "svm" else _NO_HEAD))

    def audio(excerpts: list[Excerpt]) -> Iterable[Floats]:
        return map(as_floats, read_audio(files, excerpts))

    named = by_first_key((groups[excerpt.content.id], excerpt.content.key) for excerpt in labelled)
    model = train_recipe(recipe, audio(labelled), targets, named, seed, advance)
    sample = [frames_of(clip, recipe) for clip in audio(labelled[:CENTRED_ON])]
    centre = torch.from_numpy(hear(model.network, sample, recipe).frame_level.mean(axis=0))
    return RecipeTeacher(classes, model, centre).to(best_device()).eval()


@torch.no_grad()
def _with_head_as_last_layer(model: Classifier) -> Network:
    """Scaling, reduction and a linear SVM are together one affine map."""
    if model.head:
        output = model.network.output
        assert isinstance(output, nn.Linear)
        margins = model.sharpness * model.head.margins(np.eye(output.in_features + 1, output.in_features))
        output.weight.copy_(torch.from_numpy(margins[:-1] - margins[-1]).T)
        output.bias.copy_(torch.from_numpy(margins[-1]))
    return model.network
