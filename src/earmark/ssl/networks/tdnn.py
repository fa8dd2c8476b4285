"""The x-vector time-delay network: five frame layers, statistics pooling and two embedding layers."""

from torch import Tensor, nn

from earmark.ssl.networks.layers import MaskedBatchNorm, Network, pool_statistics

FIRST_CONTEXTS = ((5, 1), (3, 2))  # each layer's frames and dilation
THIRD_CONTEXT = (3, 3)  # with it, 15 frames in all; a recipe may leave it out or repeat it
POOLED_PER_WIDTH = 1500 / 512


class Tdnn(Network):
    """At a width of 512 these are the x-vector's sizes."""

    def __init__(
        self,
        inputs: int,
        classes: int,
        width: int = 512,
        dropout: float = 0.2,
        context_layers: int = 3,
        batch_norm: bool = True,
    ) -> None:
        super().__init__()
        contexts = [*FIRST_CONTEXTS, *[THIRD_CONTEXT] * (context_layers - 2), (1, 1), (1, 1)]
        sizes = [inputs, *[width] * (len(contexts) - 1), round(width * POOLED_PER_WIDTH)]
        self.convolutions = nn.ModuleList(
            nn.Conv1d(sizes[layer], sizes[layer + 1], frames, dilation=dilation, padding="same")
            for layer, (frames, dilation) in enumerate(contexts)
        )
        self.norms = nn.ModuleList(MaskedBatchNorm(size) for size in sizes[1:] if batch_norm)
        self.embedding = nn.Sequential(
            *(nn.Dropout(dropout), nn.Linear(2 * sizes[-1], width), nn.ReLU()),
            *(nn.Dropout(dropout), nn.Linear(width, width), nn.ReLU()),
        )
        for name, weights in () if batch_norm else self.named_parameters():
            # With torch's own start and no normalisation, the input would fade away over so many layers.
            nn.init.kaiming_normal_(weights) if name.endswith("weight") else nn.init.zeros_(weights)
        self.output = nn.Linear(width, classes)

    def frame_level(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        frames = frames * mask[:, None]
        for layer, convolution in enumerate(self.convolutions):
            frames = convolution(frames).relu()
            frames = self.norms[layer](frames, mask) if self.norms else frames * mask[:, None]
        return frames, mask

    def embed(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return self.embedding(pool_statistics(hidden.float(), mask))
