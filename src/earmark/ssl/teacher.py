"""The teacher: an ensemble of the papers' networks over backbone frames."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.ingest.samples import Floats
from earmark.serving.frontend import tile_count
from earmark.settings import NO_BACKBONE, Network
from earmark.ssl.frames import Frames
from earmark.ssl.networks.layers import pad_batch, pool_mean
from earmark.ssl.networks.tcdcn import Tcdcn
from earmark.ssl.networks.tdnn import Tdnn
from earmark.ssl.projection import Projection

WEIGHTS_PART = "teacher.safetensors"
CHANNELS = 160  # kept of each backbone
PLAIN_STRIDE = 16  # frames of 10 ms in a step of the Transformer
LINEAR_GAIN = 4.0
BATCH = 64


@dataclass(frozen=True)
class TeacherShape:
    classes: list[str]
    backbones: list[str]
    channels: list[int]  # that each backbone gives
    networks: list[Network]
    width: int


class Member(nn.Module):
    """A network beside a linear reading of the mean frame, which a few labels are enough to learn."""

    def __init__(self, kind: Network, inputs: int, shape: TeacherShape) -> None:
        super().__init__()
        classes = len(shape.classes)
        stride = PLAIN_STRIDE if shape.backbones == [NO_BACKBONE] else 1
        self.network = (
            Tdnn(inputs, classes, shape.width) if kind == "tdnn" else Tcdcn(inputs, classes, shape.width, stride=stride)
        )
        self.linear = nn.Linear(inputs, classes)
        nn.init.zeros_(self.linear.weight)
        nn.init.constant_(self.network.get_parameter("output.bias"), -np.log(max(1, classes - 1)))

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        return self.network(frames, mask) + LINEAR_GAIN * self.linear(functional.normalize(pool_mean(frames, mask)))


class Teacher(nn.Module):
    def __init__(self, shape: TeacherShape) -> None:
        super().__init__()
        self.shape = shape
        self.curves: dict[str, list[float]] = {}  # of its training
        kept = [min(CHANNELS, channels) for channels in shape.channels]
        self.projections = nn.ModuleList(map(Projection, shape.channels, kept, strict=True))
        self.members = nn.ModuleList(Member(kind, sum(kept), shape) for kind in shape.networks)

    @torch.no_grad()
    def reduce(self, frames: Frames) -> Tensor:
        """An excerpt as the networks read it: (time, channel), with each backbone's mean frame of length 1."""
        device = next(self.parameters()).device
        length = max(len(layers[0]) for layers in frames)
        parts = []
        for projection, layers in zip(self.projections, frames, strict=True):
            part = projection(torch.from_numpy(np.concatenate(layers, axis=1)).to(device).float())
            part = part / part.mean(0).norm().clamp(min=1e-3)
            parts.append(part.repeat_interleave(length // len(part), dim=0))
        return torch.cat(parts, dim=1)

    @torch.no_grad()
    def predict(self, clips: list[Tensor]) -> Floats:
        """The members' mean probability for each reduced clip: (clip, class)."""
        batches = (pad_batch(clips[start : start + BATCH]) for start in range(0, len(clips), BATCH))
        scores = [torch.stack([member(*batch).sigmoid() for member in self.members]).mean(0) for batch in batches]
        return torch.cat(scores).cpu().numpy()

    def saved(self) -> tuple[dict[str, bytes], dict[str, Any]]:
        weights = {name: tensor.contiguous().cpu() for name, tensor in self.state_dict().items()}
        return {WEIGHTS_PART: safetensors.torch.save(weights)}, {"shape": asdict(self.shape)}


def by_tile(clip: Tensor, samples: int) -> Floats:
    """A reduced clip of so many samples, as (tile, channel)."""
    return functional.adaptive_avg_pool1d(clip.T, tile_count(samples)).T.cpu().numpy()


def embeddings(clips: list[Tensor]) -> Floats:
    """A unit vector for each reduced clip. It knows nothing of the classes."""
    return functional.normalize(torch.stack([clip.mean(0) for clip in clips])).cpu().numpy()
