"""The TCDCN: gated, causal, dilated residual blocks, then a Transformer with scaled and relative positions."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.settings.recipes import PATCH
from earmark.ssl.networks.layers import MaskedBatchNorm, Network, pool_mean

DILATIONS = (1, 2, 4, 8)
KERNEL = 3  # frames
HEADS = 4
LAYERS = 2
FARTHEST = 16  # steps; attention treats longer distances alike
ANSWER = 8  # values of the embedding that each class's query gives


class GatedBlock(nn.Module):
    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.history = (KERNEL - 1) * dilation
        self.filter_and_gate = nn.Conv1d(width, 2 * width, KERNEL, dilation=dilation)
        self.inner_norm = MaskedBatchNorm(2 * width)
        self.out = nn.Conv1d(width, width, 1)
        self.out_norm = MaskedBatchNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        past_only = functional.pad(frames, (self.history, 0))
        filtered, gate = self.inner_norm(self.filter_and_gate(past_only), mask).chunk(2, dim=1)
        return frames + self.dropout(self.out_norm(self.out(filtered.tanh() * gate.sigmoid()), mask))


class CausalStack(nn.Module):
    """Each output frame depends on that input frame and earlier ones alone."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.front = nn.Conv1d(inputs, width, 1)
        self.front_norm = MaskedBatchNorm(width)
        self.blocks = nn.ModuleList(GatedBlock(width, dilation, dropout) for dilation in DILATIONS)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        frames = self.front_norm(self.front(frames), mask)
        for block in self.blocks:
            frames = block(frames, mask)
        return frames


class AttentionLayer(nn.Module):
    """A post-norm Transformer encoder layer whose heads each learn a bias for the distance between steps."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.projections = nn.Linear(width, 3 * width)
        self.distance_bias = nn.Parameter(torch.zeros(HEADS, 2 * FARTHEST + 1))
        self.out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = nn.Dropout(dropout)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        """(batch, time, channel) in and out."""
        query, key, value = self.projections(steps).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        times = torch.arange(steps.shape[1], device=steps.device)
        bias = self.distance_bias[:, (times - times[:, None]).clamp(-FARTHEST, FARTHEST) + FARTHEST]
        bias = bias.masked_fill(~mask[:, None, None], -math.inf)
        attended = functional.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)
        steps = self.norms[0](steps + self.dropout(self.out(attended)))
        return self.norms[1](steps + self.dropout(self.feed_forward(steps)))


class ChannelAttention(nn.Module):
    """Weighs each channel by how well a convolution and an LSTM agree on its course."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Conv1d(width, width, KERNEL, padding="same")
        self.lasting = nn.LSTM(width, width, batch_first=True)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        """(batch, time, channel) in and out."""
        real = mask[..., None]
        agreement = functional.cosine_similarity(self.local(steps.mT).mT * real, self.lasting(steps)[0] * real, dim=1)
        return steps * steps.shape[2] * agreement.softmax(1)[:, None]


class QueryPooling(nn.Module):
    """A Transformer decoder in which a learnt query for each class attends to the steps."""

    def __init__(self, classes: int, width: int, dropout: float) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(classes, width))
        self.decoder = nn.TransformerDecoderLayer(width, HEADS, 2 * width, dropout, batch_first=True)
        self.answer = nn.Linear(width, ANSWER)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        decoded = self.decoder(self.queries.expand(len(steps), -1, -1), steps, memory_key_padding_mask=~mask)
        return self.answer(decoded).flatten(1)


class Tcdcn(Network):
    """`stride` frames are averaged into each of the Transformer's steps."""

    def __init__(
        self,
        inputs: int,
        classes: int,
        width: int = 128,
        dropout: float = 0.2,
        stride: int = 1,
        channel_attention: bool = False,
        patches: bool = False,
        queries: bool = False,
    ) -> None:
        super().__init__()
        self.stride = stride
        self.convolutions = CausalStack(inputs, width, dropout)
        self.patches = nn.Conv2d(1, width, PATCH, stride=PATCH) if patches else None
        self.position_scale = None if channel_attention else nn.Parameter(torch.tensor(0.1))
        self.layers = nn.ModuleList(
            [ChannelAttention(width)] if channel_attention else (AttentionLayer(width, dropout) for _ in range(LAYERS))
        )
        self.queries = QueryPooling(classes, width, dropout) if queries else None
        self.output = nn.Linear(classes * ANSWER if queries else width, classes)

    def frame_level(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.convolutions(frames, mask), mask

    def embed(self, hidden: Tensor, mask: Tensor) -> Tensor:
        steps, mask = self._patched(hidden, mask, self.patches) if self.patches else self._stepped(hidden, mask)
        if self.position_scale is not None:
            steps = steps + self.position_scale * _positions(steps.shape[1], steps.shape[2], steps.device).to(steps)
        for layer in self.layers:
            steps = layer(steps, mask)
        return self.queries(steps, mask) if self.queries else pool_mean(steps.transpose(1, 2), mask)

    @staticmethod
    def _patched(hidden: Tensor, mask: Tensor, embedder: nn.Module) -> tuple[Tensor, Tensor]:
        """The blocks' output as an image of channel and time, read column by column."""
        tokens = embedder(functional.pad(hidden, (0, -hidden.shape[2] % PATCH))[:, None])
        return tokens.permute(0, 3, 2, 1).flatten(1, 2), mask[:, ::PATCH].repeat_interleave(tokens.shape[2], dim=1)

    def _stepped(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        padding = (0, -frames.shape[2] % self.stride)
        sums = functional.pad(frames, padding).unflatten(2, (-1, self.stride)).sum(3)
        counts = functional.pad(mask, padding).unflatten(1, (-1, self.stride)).sum(2)
        return (sums / counts.clamp(min=1)[:, None]).transpose(1, 2), counts > 0


def _positions(length: int, width: int, device: torch.device) -> Tensor:
    rates = 10_000 ** -(torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=1)
