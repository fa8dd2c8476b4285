"""An image network over log-mel tiles, with the statistics of every stage as its description of them."""

import json
from itertools import pairwise

import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from earmark.errors import EarmarkError
from earmark.ingest.samples import as_floats
from earmark.serving.frontend import HOP, MELS, TILE
from earmark.settings import NO_BACKBONE
from earmark.ssl.hub import WEIGHTS, model_folder
from earmark.ssl.spectrograms import spectrograms

TILE_SHAPE = (MELS, TILE // HOP)
VALUES_PER_STAGE = 200  # a stage with few channels keeps more frequency bands
MOST_BANDS = 8
PLAIN_WIDTHS = (1, 16, 24, 48, 64)
CPU_BATCH, GPU_BATCH = 16, 64  # tiles


class PlainStages(nn.Module):
    """A small untrained network, for where nothing is downloaded."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(nn.Conv2d(a, b, 3, stride=2, padding=1) for a, b in pairwise(PLAIN_WIDTHS))
        generator = torch.Generator().manual_seed(0)
        for name, weights in self.named_parameters():
            weights.data = torch.randn(weights.shape, generator=generator) * (2 / weights[0].numel()) ** 0.5
            weights.data *= name.endswith("weight")

    def forward(self, image: Tensor) -> list[Tensor]:
        maps = [image]
        for stage in self.stages:
            maps.append(stage(maps[-1]).relu())
        return maps[1:]


class Trunk(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.is_pretrained = name != NO_BACKBONE
        self.stages = (_timm_stages(name) if self.is_pretrained else PlainStages()).eval()
        with torch.no_grad():
            shapes = [each.shape[1:3] for each in self.stages(torch.zeros(1, 1, *TILE_SHAPE))]
        self.sizes = []  # of each stage's share of the description
        for stage, (channels, rows) in enumerate(shapes):
            bands = max(1, min(round(VALUES_PER_STAGE / channels), MOST_BANDS, rows))
            self.register_buffer(f"bands_{stage}", functional.adaptive_avg_pool1d(torch.eye(rows), bands), False)
            self.sizes.append(2 * channels * bands)

    def forward(self, tiles: Tensor) -> Tensor:
        """Each band's mean and deviation over time: (tile, mel, frame) -> (tile, feature)."""
        described = []
        for stage, maps in enumerate(self.stages(tiles[:, None])):
            mean = maps.mean(3)
            deviation = ((maps * maps).mean(3) - mean * mean).clamp(min=1e-4).sqrt()
            described.append((torch.cat([mean, deviation], dim=1) @ self.get_buffer(f"bands_{stage}")).flatten(1))
        return torch.cat(described, dim=1)

    @torch.no_grad()
    def describe(self, audio: NDArray) -> Tensor:
        """Any number of tiles, in batches: (tile, sample) -> (tile, feature)."""
        samples = torch.from_numpy(as_floats(audio)).to(next(self.parameters()).device)
        if samples.is_cuda:  # cuDNN plans anew for each size of batch
            batches = functional.pad(samples, (0, 0, 0, -len(samples) % GPU_BATCH)).split(GPU_BATCH)
        else:
            batches = samples.split(CPU_BATCH)
        return torch.cat([self(spectrograms(batch)) for batch in batches])[: len(audio)]


def _timm_stages(name: str) -> nn.Module:
    import timm

    folder = model_folder(name)
    if not (architecture := json.loads((folder / "config.json").read_text()).get("architecture")):
        raise EarmarkError(f'"{name}" is not a timm network, which the student\'s trunk must be.')
    weights = {"state_dict": load_file(folder / WEIGHTS)}
    timm.models._builder._logger.setLevel("ERROR")  # it warns that the classifier is unused
    network: nn.Module = timm.create_model(
        architecture, pretrained=True, pretrained_cfg_overlay=weights, in_chans=1, features_only=True
    )
    return network.to(memory_format=torch.channels_last)
