"""Brings a network's many channels down to a few, with every layer counting alike."""

import torch
from torch import Tensor, nn

NARROW_CHANNEL = 0.05  # of a layer's mean deviation; channels that hardly vary are not blown up
WEAKEST_DIRECTION = 0.05  # of the strongest; weaker ones are whitened no further


class Projection(nn.Module):
    """Standardises, then maps linearly. `fit` starts the map at the principal components."""

    centre: Tensor
    scale: Tensor

    def __init__(self, inputs: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.dropout = nn.Dropout(dropout)
        self.map = nn.Linear(inputs, outputs, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.map(self.dropout((features - self.centre) * self.scale))

    @torch.no_grad()
    def fit(self, samples: Tensor, layer_sizes: list[int], whitening: float = 0.0) -> None:
        """From (sample, feature), so that the outputs have about unit length. Full `whitening` is 1."""
        deviations = samples.std(0, correction=0).split(layer_sizes)
        softened = [(each + NARROW_CHANNEL * each.mean() + 1e-6) * len(each) ** 0.5 for each in deviations]
        self.centre.copy_(samples.mean(0))
        self.scale.copy_(1 / (torch.cat(softened) * len(layer_sizes) ** 0.5))
        standard = (samples - self.centre) * self.scale
        wanted = self.map.out_features
        # Faint random rows make up the number of directions where there are too few samples.
        filler = 1e-3 * torch.randn(wanted, standard.shape[1], device=samples.device)
        rank = min(wanted + 16, standard.shape[1])
        _, strengths, directions = torch.svd_lowrank(torch.cat([standard, filler]), rank, niter=3)
        gains = (strengths / strengths[0]).clamp(min=WEAKEST_DIRECTION) ** -whitening
        self.map.weight.copy_((directions * gains).T[:wanted])
