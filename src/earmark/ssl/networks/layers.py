"""Layers that see only real frames, so that padding changes nothing."""

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Layers that see frames, then layers that make one embedding of them all, then one that gives the classes."""

    output: nn.Module

    def frame_level(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, channel, time) and its mask."""
        raise NotImplementedError

    def embed(self, hidden: Tensor, mask: Tensor) -> Tensor:
        raise NotImplementedError

    def read(self, hidden: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the embedding."""
        return self.output(embedding := self.embed(hidden, mask)), embedding

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        return self.read(*self.frame_level(frames, mask))[0]


class MaskedBatchNorm(nn.BatchNorm1d):
    """Batch normalisation over the real frames. Padding comes out as zero."""

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        if frames.is_cuda:
            return self.by_weighting(frames, mask)
        by_time = frames.transpose(1, 2)
        return torch.zeros_like(by_time).index_put((mask,), super().forward(by_time[mask])).transpose(1, 2)

    def by_weighting(self, frames: Tensor, mask: Tensor) -> Tensor:
        """The same without picking the real frames out, for which the CPU would have to wait for their number."""
        real = mask[:, None]
        if not self.training:
            return super().forward(frames) * real
        count = mask.sum()
        mean = (frames * real).sum((0, 2)) / count
        centred = (frames - mean[:, None]) * real
        variance = centred.square().sum((0, 2)) / count
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        self.running_mean.lerp_(mean.detach(), self.momentum)
        self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum)
        return (centred * (self.weight * (variance + self.eps).rsqrt())[:, None] + self.bias[:, None]) * real


def pool_mean(frames: Tensor, mask: Tensor) -> Tensor:
    """The mean over real frames: (batch, channel, time) -> (batch, channel)."""
    return (frames * mask[:, None]).sum(2) / mask.sum(1, keepdim=True)


def pool_statistics(frames: Tensor, mask: Tensor) -> Tensor:
    """Mean and deviation over real frames: (batch, channel, time) -> (batch, 2 * channel)."""
    mean = pool_mean(frames, mask)
    variance = pool_mean((frames - mean[..., None]) ** 2, mask)
    return torch.cat([mean, (variance + 1e-5).sqrt()], dim=1)


def pad_batch(clips: list[Tensor], length: int = 0) -> tuple[Tensor, Tensor]:
    """Clips of (time, channel) as frames and their mask, at least `length` long."""
    frames = nn.utils.rnn.pad_sequence(clips, batch_first=True).transpose(1, 2)
    if length > frames.shape[2]:
        frames = nn.functional.pad(frames, (0, length - frames.shape[2]))
    lengths = torch.tensor([len(clip) for clip in clips], device=frames.device)
    return frames, torch.arange(frames.shape[2], device=frames.device) < lengths[:, None]
