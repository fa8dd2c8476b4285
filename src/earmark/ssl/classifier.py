"""A recipe's model: its features, its network and whatever stands on top."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earmark.ingest.samples import Floats
from earmark.settings.recipes import Recipe
from earmark.ssl.features import features, hop_of
from earmark.ssl.heads import Head
from earmark.ssl.networks.baselines import Cnn, CnnCtc, Pooled
from earmark.ssl.networks.layers import Network, pad_batch, pool_mean
from earmark.ssl.networks.tcdcn import Tcdcn
from earmark.ssl.networks.tdnn import Tdnn
from earmark.times import SAMPLE_RATE, to_samples

LONGEST = 30 * SAMPLE_RATE  # samples of a clip that are heard
LOOPED_TO = SAMPLE_RATE
TRANSFORMER_STEP = 640  # samples, 40 ms
BATCH = 16
LENGTH_STEP = 50  # frames; batches have few lengths, as kernels are planned for each


def build_network(recipe: Recipe, inputs: int, outputs: int) -> Network:
    match recipe.network:
        case "tdnn":
            return Tdnn(inputs, outputs, recipe.width, recipe.dropout, recipe.context_layers, recipe.batch_norm)
        case "tcdcn":
            stride = 1 if recipe.features == "backbone" or recipe.patches else TRANSFORMER_STEP // hop_of(recipe)
            options = recipe.attention == "channel", recipe.patches, recipe.pooling == "queries"
            return Tcdcn(inputs, outputs, recipe.width, recipe.dropout, stride, *options)
        case "cnn-ctc":
            return CnnCtc(outputs, recipe.width, recipe.dropout)
        case "none":
            return Pooled(inputs, outputs, with_deviation=recipe.features != "backbone")
    return Cnn(recipe.network, outputs, recipe.width, recipe.dropout)


def frames_of(audio: Floats, recipe: Recipe) -> Tensor:
    """(time, channel), in half precision. A short clip gets silence on both sides, so any crop has all of it."""
    audio = audio[:LONGEST]
    frames = features(audio, recipe, silence=max(0, to_samples(recipe.crop_s) - len(audio)) * recipe.pad)
    if not recipe.crop_s and recipe.features != "backbone":
        frames = frames.repeat(-(-(LOOPED_TO // hop_of(recipe) + 1) // len(frames)), 1)
    return frames.half()


def crop_length(frames: Tensor, recipe: Recipe) -> int:
    return min(len(frames), to_samples(recipe.crop_s) // hop_of(recipe)) if recipe.crop_s else len(frames)


def batch_of(clips: list[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    longest = max(map(len, clips))
    frames, mask = pad_batch(clips, longest + -longest % LENGTH_STEP * (longest > LENGTH_STEP))
    return frames.to(device).float(), mask.to(device)


def probabilities(logits: Tensor, is_exclusive: bool) -> Tensor:
    return logits.softmax(1) if is_exclusive else logits.sigmoid()


@dataclass(frozen=True)
class Heard:
    """Each is (clip, ...), the mean over a clip's crops."""

    logits: Tensor
    embeddings: Floats
    frame_level: Floats  # its mean over time


@torch.no_grad()
def hear(network: Network, clips: list[Tensor], recipe: Recipe) -> Heard:
    """Where training cropped, a clip is heard in as many crops as cover it."""
    crops, owners = [], []
    for owner, frames in enumerate(clips):
        length = crop_length(frames, recipe)
        count = -(-len(frames) // length)
        starts = np.linspace(0, len(frames) - length, count).astype(int)
        crops += [frames[start : start + length] for start in starts]
        owners += [owner] * count
    device, found = next(network.eval().parameters()).device, []
    for first in range(0, len(crops), BATCH):
        hidden, mask = network.frame_level(*batch_of(crops[first : first + BATCH], device))
        found.append((*network.read(hidden, mask), pool_mean(hidden, mask)))
    firsts, counts = np.unique(owners, return_index=True, return_counts=True)[1:]
    sums = (np.add.reduceat(torch.cat(each).cpu().numpy(), firsts) for each in zip(*found, strict=True))
    logits, embeddings, frame_level = ((each / counts[:, None]).astype(np.float32) for each in sums)
    return Heard(torch.from_numpy(logits), embeddings, frame_level)


@dataclass(frozen=True)
class Classifier:
    recipe: Recipe
    network: Network
    inputs: int
    classes: int
    outputs: int  # one more, where classes exclude each other and some clips have none
    is_exclusive: bool
    curves: dict[str, list[float]]
    head: Head | None = None
    sharpness: float = 1.0  # log-odds for each unit of the head's margin

    def scores(self, heard: Heard) -> NDArray:
        logits = torch.from_numpy(self.sharpness * self.head.margins(heard.embeddings)) if self.head else heard.logits
        return probabilities(logits, self.is_exclusive)[:, : self.classes].numpy()

    @property
    def parameters(self) -> int:
        unused = self.network.output.parameters() if self.head else []
        own = sum(x.numel() for x in self.network.parameters()) - sum(x.numel() for x in unused)
        return own + (self.head.parameters if self.head else 0)


def tags_of(scores: NDArray, is_exclusive: bool) -> NDArray:
    """Where classes exclude each other, the likeliest is the tag, unless having none is likelier still."""
    if not is_exclusive:
        return scores >= 0.5
    is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1, keepdims=True)
    return is_best & (scores > 1 - scores.sum(axis=1, keepdims=True))
