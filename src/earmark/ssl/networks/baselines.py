"""The TCDCN paper's convolutional baselines, and the absence of a network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.ssl.networks.layers import Network, pool_mean, pool_statistics

# For each convolution, the network's width over its channels, and whether max pooling follows.
LAYOUTS = {
    "cnn": ((8, True), (4, True), (2, False)),
    "crnn": ((8, True), (4, True), (2, False)),
    "cnn-lstm": ((8, True), (4, True), (2, False), (2, False)),
    "cnn-ctc": ((8, True), (4, True), (2, True)),
}
BANDS = 4  # of frequency, which stay apart after the convolutions


class Pooled(Network):
    """Each channel's mean and, unless a backbone has pooled already, its deviation."""

    def __init__(self, inputs: int, classes: int, with_deviation: bool) -> None:
        super().__init__()
        self.pool = pool_statistics if with_deviation else pool_mean
        size = inputs * (1 + with_deviation)
        self.output = nn.Sequential(nn.BatchNorm1d(size, affine=False), nn.Linear(size, classes))

    def frame_level(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return frames, mask

    def embed(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return self.pool(hidden, mask)


class Cnn(Network):
    """3 by 3 convolutions over the spectrogram as an image, then a dense layer or an LSTM over its columns."""

    def __init__(self, kind: str, classes: int, width: int, dropout: float) -> None:
        super().__init__()
        self.layers, channels = nn.ModuleList(), 1
        self.pools = [pools for _, pools in LAYOUTS[kind]]
        for divisor, _ in LAYOUTS[kind]:
            convolution = nn.Conv2d(channels, channels := width // divisor, 3, padding=1, bias=False)
            self.layers.append(nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU()))
        self.layers.to(memory_format=torch.channels_last)
        self.dropout = nn.Dropout(dropout)
        self.lstm = nn.LSTM(channels * BANDS, width, batch_first=True) if kind in ("crnn", "cnn-lstm") else None
        self.dense = None if self.lstm else nn.Sequential(nn.Linear(channels * BANDS, width), nn.ReLU())
        self.output = nn.Linear(width, classes)

    def frame_level(self, frames: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        image = frames[:, None]
        for layer, pools in zip(self.layers, self.pools, strict=True):
            image = layer(image) * mask[:, None, None]
            if pools:
                image, mask = functional.max_pool2d(image, 2, ceil_mode=True), mask[:, ::2]
        columns = self.dropout(functional.adaptive_avg_pool2d(image, (BANDS, image.shape[3])).flatten(1, 2).mT)
        return (self.dense(columns) if self.dense else self.lstm(columns)[0]).mT, mask  # type: ignore[misc]

    def embed(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return self.dropout(pool_mean(hidden, mask))


class CnnCtc(Cnn):
    """A clip's transcript is its one class. Its outputs are those transcripts' log-likelihoods under CTC."""

    def __init__(self, classes: int, width: int, dropout: float) -> None:
        super().__init__("cnn-ctc", 1 + classes, width, dropout)

    def read(self, hidden: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return ctc_likelihoods(self.output(hidden.mT).float().log_softmax(2), mask), self.embed(hidden, mask)


def ctc_likelihoods(steps: Tensor, mask: Tensor) -> Tensor:
    """For all classes at once, over every path of blanks, that class, and blanks again.

    (batch, time, blank and class) -> (batch, class)
    """
    sums = functional.pad((steps * mask[..., None]).cumsum(1), (0, 0, 1, 0))
    ahead = sums[..., 1:] - sums[..., :1]  # of the class over the blank, up to each step
    by_end = ahead[:, 1:] + (-ahead[:, :-1]).logcumsumexp(1)
    return sums[:, -1, :1] + by_end.masked_fill(~mask[..., None], -torch.inf).logsumexp(1)
