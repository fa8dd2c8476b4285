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
from earmark.settings.recipes import Recipe
from earmark.ssl.backbones import features_as_backbone
from earmark.ssl.classifier import Classifier, build_network, frames_of, hear, probabilities
from earmark.ssl.device import best_device
from earmark.ssl.excerpts import Excerpt, read_audio
from earmark.ssl.frames import Frames
from earmark.ssl.networks.layers import pad_batch
from earmark.ssl.recipe_training import train_recipe
from earmark.ssl.teacher import BATCH, WEIGHTS_PART, Teacher, TeacherShape
from earmark.store.files import Files
from earmark.store.models import Model

CENTRED_ON = 200  # excerpts


class RecipeTeacher(nn.Module):
    centre: Tensor  # of the frame-level features, which without it would all point much the same way

    def __init__(self, shape: TeacherShape, recipe: Recipe, outputs: int, is_exclusive: bool) -> None:
        super().__init__()
        self.shape, self.curves = shape, dict[str, list[float]]()
        self._facts = {"recipe": recipe.model_dump(), "outputs": outputs, "is_exclusive": is_exclusive}
        self._is_exclusive = is_exclusive
        self.network = build_network(recipe, shape.channels[0], outputs).eval()
        hidden, _ = self.network.frame_level(*pad_batch([torch.zeros(2, shape.channels[0])]))
        self.register_buffer("centre", torch.zeros(hidden.shape[1]))

    @torch.no_grad()
    def reduce(self, frames: Frames) -> Tensor:
        """(time, channel)"""
        clip = torch.from_numpy(frames[0][0]).to(self.centre)
        return self.network.frame_level(*pad_batch([clip]))[0][0].T - self.centre

    @torch.no_grad()
    def predict(self, clips: list[Tensor]) -> Floats:
        whole = [clip + self.centre for clip in clips]
        logits = [self.network.read(*pad_batch(whole[at : at + BATCH]))[0] for at in range(0, len(whole), BATCH)]
        return probabilities(torch.cat(logits), self._is_exclusive)[:, : len(self.shape.classes)].cpu().numpy()

    def saved(self) -> tuple[dict[str, bytes], dict[str, Any]]:
        weights = {name: tensor.contiguous().cpu() for name, tensor in self.state_dict().items()}
        return {WEIGHTS_PART: safetensors.torch.save(weights)}, {"shape": asdict(self.shape), "paper": self._facts}


AnyTeacher = Teacher | RecipeTeacher


def load_teacher(files: Files, model: Model) -> AnyTeacher:
    shape, teacher = TeacherShape(**model.facts["shape"]), None
    if paper := model.facts.get("paper"):
        teacher = RecipeTeacher(shape, Recipe(**paper["recipe"]), paper["outputs"], paper["is_exclusive"])
    loaded = teacher or Teacher(shape)
    loaded.load_state_dict(safetensors.torch.load(model.read(files, WEIGHTS_PART)))
    return loaded.to(best_device()).eval()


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

    model = train_recipe(recipe, audio(labelled), targets, [groups[x.content.id] for x in labelled], seed, advance)
    shape = TeacherShape(classes, [features_as_backbone(recipe.input)], [model.inputs], [], recipe.width)
    teacher = RecipeTeacher(shape, recipe, model.outputs, model.is_exclusive)
    teacher.network, teacher.curves = _with_head_as_last_layer(model), model.curves
    sample = [frames_of(clip, recipe) for clip in audio(labelled[:CENTRED_ON])]
    teacher.centre.copy_(torch.from_numpy(hear(model.network, sample, recipe).frame_level.mean(axis=0)))
    return teacher.to(best_device()).eval()


_NO_HEAD: dict[str, Any] = {"head": "network", "reduction": "none"}


@torch.no_grad()
def _with_head_as_last_layer(model: Classifier) -> Any:
    """Scaling, reduction and a linear SVM are together one affine map."""
    if model.head:
        output = model.network.output
        assert isinstance(output, nn.Linear)
        margins = model.sharpness * model.head.margins(np.eye(output.in_features + 1, output.in_features))
        output.weight.copy_(torch.from_numpy(margins[:-1] - margins[-1]).T)
        output.bias.copy_(torch.from_numpy(margins[-1]))
    return model.network
