"""Frozen networks that turn audio into the frames that the teacher reads."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from earmark.errors import EarmarkError
from earmark.ingest.samples import Floats
from earmark.serving.frontend import TILE, log_mel
from earmark.settings import NO_BACKBONE
from earmark.ssl.device import best_device, fast_precision
from earmark.ssl.hub import WEIGHTS, model_folder
from earmark.ssl.trunk import Trunk
from earmark.times import SAMPLE_RATE

FRAMES_PER_TILE = 3  # of 0.32 s each


class Backbone(Protocol):
    def frames(self, audio: Floats) -> list[Tensor]:
        """For a whole number of tiles, each layer's frames as (time, channel). They divide the tiles evenly."""


class PlainFeatures:
    """Log-mel filterbanks every 10 ms, the TDNN paper's best input, and how much each is changing."""

    def frames(self, audio: Floats) -> list[Tensor]:
        frames = torch.from_numpy(log_mel(audio[None])[0].T)
        return [frames, frames.diff(dim=0, prepend=frames[:1]).abs()]


class ImageBackbone:
    def __init__(self, name: str) -> None:
        self._device = best_device()
        self._trunk = Trunk(name).to(self._device)

    def frames(self, audio: Floats) -> list[Tensor]:
        tiles = torch.from_numpy(log_mel(audio.reshape(-1, TILE))).to(self._device)
        return list(self._trunk(tiles).split(self._trunk.sizes, dim=1))


class WhisperBackbone:
    """The encoder alone, over the audio as it is: Whisper's padding to 30 s would cost many times as much."""

    def __init__(self, folder: Path) -> None:
        from transformers import WhisperConfig, WhisperFeatureExtractor
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        config = WhisperConfig.from_pretrained(folder)
        config._attn_implementation = "sdpa"
        self._features = WhisperFeatureExtractor(feature_size=config.num_mel_bins)
        self._device = best_device()
        self._encoder = WhisperEncoder(config).eval()
        with safe_open(folder / WEIGHTS, "pt") as file:
            names = {name.removeprefix("model."): name for name in file.keys()}  # noqa: SIM118
            weights = {name: file.get_tensor(names[f"encoder.{name}"]) for name in self._encoder.state_dict()}
        self._encoder.load_state_dict(weights)
        self._encoder.to(self._device)

    def frames(self, audio: Floats) -> list[Tensor]:
        encoder = self._encoder
        mel = self._features(audio, sampling_rate=SAMPLE_RATE, padding=False, return_tensors="pt").input_features
        with fast_precision(self._device):
            hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel.to(self._device))))).mT
            layers = [hidden]
            hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
            for layer in encoder.layers:
                layers.append(hidden := layer(hidden, None))
        count = len(audio) // TILE * FRAMES_PER_TILE
        return [functional.adaptive_avg_pool1d(each[0].float().T, count).T for each in layers]


@lru_cache(maxsize=8)
def load_backbone(name: str) -> Backbone:
    if name == NO_BACKBONE:
        return PlainFeatures()
    folder = model_folder(name)
    config = json.loads((folder / "config.json").read_text())
    if config.get("model_type") == "whisper":
        return WhisperBackbone(folder)
    if "architecture" in config:
        return ImageBackbone(name)
    raise EarmarkError(f'The backbone "{name}" is neither a Whisper model nor a timm network.')


def extract(name: str, audio: Floats) -> list[np.ndarray]:
    """A clip's frames, layer by layer. It is looped to a whole number of tiles."""
    tiles = max(1, (len(audio) + TILE * 3 // 4) // TILE)
    with torch.inference_mode():
        layers = load_backbone(name).frames(np.resize(audio, tiles * TILE))
    return [np.ascontiguousarray(layer.clamp(-6e4, 6e4).half().cpu().numpy()) for layer in layers]
