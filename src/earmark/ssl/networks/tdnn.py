"""The x-vector time-delay network: five frame layers, statistics pooling and two embedding layers."""

from torch import Tensor, nn

from earmark.ssl.networks.layers import MaskedBatchNorm, pool_statistics

CONTEXTS = ((5, 1), (3, 2), (3, 3), (1, 1), (1, 1))  # each layer's frames and dilation; 15 frames in all
POOLED_PER_WIDTH = 1500 / 512


class Tdnn(nn.Module):
    """At a width of 512 these are the x-vector's sizes."""

    def __init__(self, inputs: int, classes: int, width: int = 512, dropout: float = 0.2) -> None:
        super().__init__()
        sizes = [inputs, width, width, width, width, round(width * POOLED_PER_WIDTH)]
        self.convolutions = nn.ModuleList(
            nn.Conv1d(sizes[layer], sizes[layer + 1], frames, dilation=dilation, padding="same")
            for layer, (frames, dilation) in enumerate(CONTEXTS)
        )
        self.norms = nn.ModuleList(MaskedBatchNorm(size) for size in sizes[1:])
        self.embedding = nn.Sequential(
            *(nn.Dropout(dropout), nn.Linear(2 * sizes[-1], width), nn.ReLU()),
            *(nn.Dropout(dropout), nn.Linear(width, width), nn.ReLU()),
        )
        self.output = nn.Linear(width, classes)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        frames = frames * mask[:, None]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            frames = norm(convolution(frames).relu(), mask)
        return self.output(self.embedding(pool_statistics(frames, mask)))
