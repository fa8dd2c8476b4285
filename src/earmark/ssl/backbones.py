"""Frozen networks that turn audio into the frames that the teacher reads."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torchaudio.functional import resample

from earmark.errors import EarmarkError
from earmark.ingest.samples import Floats
from earmark.serving.frontend import FRAME, HOP, TILE, log_mel, tile_count
from earmark.settings import NO_BACKBONE
from earmark.settings.recipes import Input
from earmark.ssl.device import best_device, fast_precision
from earmark.ssl.hub import WEIGHTS, Source, model_folder
from earmark.ssl.trunk import Trunk
from earmark.times import SAMPLE_RATE

FRAMES_PER_TILE = 3  # of 0.32 s each
GPU_CLIPS = 64  # at once. The CPU takes them singly, so that no batch mate changes a clip's rounding.
# Not cuDNN's, which builds a kernel for each new shape.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Backbone(ABC):
    @abstractmethod
    def frames(self, audio: Floats) -> list[Tensor]:
        """For a whole number of tiles, each layer's frames as (time, channel). They divide the tiles evenly."""

    def frames_of_each(self, clips: list[Floats]) -> list[list[Tensor]]:
        return [self.frames(audio) for audio in clips]


class PlainFeatures(Backbone):
    """Log-mel filterbanks every 10 ms, the TDNN paper's best input, and how much each is changing."""

    def frames(self, audio: Floats) -> list[Tensor]:
        frames = torch.from_numpy(log_mel(audio[None])[0].T)
        return [frames, frames.diff(dim=0, prepend=frames[:1]).abs()]


class RecipeFeatures(Backbone):
    def __init__(self, wanted: Input) -> None:
        self._wanted = wanted

    def frames(self, audio: Floats) -> list[Tensor]:
        from earmark.ssl.features import features  # which may in turn read a backbone

        return [features(audio, self._wanted)]


class ImageBackbone(Backbone):
    def __init__(self, name: str) -> None:
        self._trunk = Trunk(name).to(best_device())

    def frames(self, audio: Floats) -> list[Tensor]:
        return self.frames_of_each([audio])[0]

    def frames_of_each(self, clips: list[Floats]) -> list[list[Tensor]]:
        described = self._trunk.describe(np.concatenate(clips).reshape(-1, TILE)).cpu()
        by_clip = described.split([len(audio) // TILE for audio in clips])
        return [list(own.split(self._trunk.sizes, dim=1)) for own in by_clip]


class WhisperBackbone(Backbone):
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
        return self.frames_of_each([audio])[0]

    def frames_of_each(self, clips: list[Floats]) -> list[list[Tensor]]:
        """Clips of one length go together, so none is padded."""
        found: dict[int, Tensor] = {}
        for length in set(map(len, clips)):
            places = [place for place, audio in enumerate(clips) if len(audio) == length]
            found |= dict(zip(places, self._layers([clips[place] for place in places]), strict=True))
        return [list(found[place]) for place in range(len(clips))]

    def _layers(self, clips: list[Floats]) -> Tensor:
        """(clip, layer, time, channel)"""
        encoder = self._encoder
        mel = self._features(
            clips, sampling_rate=SAMPLE_RATE, padding=False, return_tensors="pt", device=self._device.type
        ).input_features
        with fast_precision(self._device), sdpa_kernel(ATTENTION_KERNELS):
            hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel.to(self._device))))).mT
            layers = [hidden]
            hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
            for layer in encoder.layers:
                layers.append(hidden := layer(hidden, None))
        count = len(clips[0]) // TILE * FRAMES_PER_TILE
        return torch.stack([functional.adaptive_avg_pool1d(each.float().mT, count).mT for each in layers], 1).cpu()


class AstBackbone(Backbone):
    """The Audio Spectrogram Transformer. Its input has a fixed length, which the audio is looped to fill."""

    def __init__(self, folder: Path) -> None:
        from transformers import ASTFeatureExtractor, ASTModel

        self._features = ASTFeatureExtractor.from_pretrained(folder)
        self._device = best_device()
        self._model = ASTModel.from_pretrained(folder, use_safetensors=True).eval().to(self._device)

    def frames(self, audio: Floats) -> list[Tensor]:
        filled = np.resize(audio, self._features.max_length * HOP + FRAME)
        values = self._features(filled, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values
        with fast_precision(self._device):
            tokens = self._model(values.to(self._device)).last_hidden_state[0].float()
        bands, columns = self._model.embeddings.get_shape(self._model.config)
        heard = tokens[2:].unflatten(0, (bands, columns)).mean(0)[: math.ceil(columns * len(audio) / len(filled))]
        frames = functional.adaptive_avg_pool1d(heard.T, len(audio) // TILE * FRAMES_PER_TILE).T
        return [frames, tokens[:2].mean(0).expand_as(frames)]


class ClapBackbone(Backbone):
    """CLAP's audio tower, which gives one frame for a whole excerpt."""

    def __init__(self, folder: Path) -> None:
        from transformers import ClapFeatureExtractor, ClapModel

        self._features = ClapFeatureExtractor.from_pretrained(folder)
        self._device = best_device()
        self._model = ClapModel.from_pretrained(folder, use_safetensors=True).audio_model.eval().to(self._device)

    def frames(self, audio: Floats) -> list[Tensor]:
        rate = self._features.sampling_rate
        # Longer audio would be cropped at random.
        resampled = resample(torch.from_numpy(audio), SAMPLE_RATE, rate)[: self._features.nb_max_samples]
        inputs = self._features(resampled.numpy(), sampling_rate=rate, return_tensors="pt").to(self._device)
        return [self._model(inputs.input_features, torch.zeros_like(inputs.is_longer)).pooler_output]


_TRANSFORMERS: dict[str, Callable[[Path], Backbone]] = {
    "whisper": WhisperBackbone,
    "audio-spectrogram-transformer": AstBackbone,
    "clap": ClapBackbone,
}


@lru_cache(maxsize=8)
def load_backbone(name: str) -> Backbone:
    if name == NO_BACKBONE:
        return PlainFeatures()
    folder = model_folder(name)
    config = json.loads((folder / "config.json").read_text())
    if config.get("model_type") in _TRANSFORMERS:
        return _TRANSFORMERS[config["model_type"]](folder)
    if "architecture" in config:
        return ImageBackbone(name)
    raise EarmarkError(f'The backbone "{name}" is not a Whisper, AST or CLAP model, nor a timm network.')


def extract(name: str, audio: Floats) -> list[np.ndarray]:
    """A clip's frames, layer by layer. It is looped to a whole number of tiles."""
    return _extract_together(name, [audio])[0]


def extract_all(sources: tuple[Source, ...], clips: Iterable[Floats]) -> Iterator[list[list[np.ndarray]]]:
    """Each clip's frames, by source and layer."""
    waiting, count = iter(clips), GPU_CLIPS if best_device().type == "cuda" else 1
    while some := list(islice(waiting, count)):
        yield from map(list, zip(*(_extract_together(source, some) for source in sources), strict=True))


def _extract_together(source: Source, clips: list[Floats]) -> list[list[np.ndarray]]:
    looped = [np.resize(audio, tile_count(len(audio)) * TILE) for audio in clips]
    with torch.inference_mode():
        found = (RecipeFeatures(source) if isinstance(source, Input) else load_backbone(source)).frames_of_each(looped)
    return [[np.ascontiguousarray(layer.clamp(-6e4, 6e4).half().cpu().numpy()) for layer in own] for own in found]
