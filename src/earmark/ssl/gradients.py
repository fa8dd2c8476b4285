"""A training step's gradients. The networks are so small that a GPU would mostly wait for Python to launch kernels."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Loss = Callable[..., Tensor]
"""Of a batch's tensors, which are on the parameters' device."""


class Gradients:
    def __init__(self, loss: Loss, parameters: list[Tensor]) -> None:
        self._parameters = parameters
        self._loss = loss

    def compute(self, batch: Sequence[Tensor]) -> Tensor:
        """Sets the parameters' gradients to those of a batch's loss, which it gives."""
        for parameter in self._parameters:
            parameter.grad = None
        (value := self._loss(*(part.to(self._parameters[0].device) for part in batch))).backward()
        return value.detach()


class ReplayedGradients(Gradients):
    """Records the first batch's kernels as a CUDA graph, and replays them for every batch.

    So shapes must never change, and the loss must read no value back from the GPU. The graph writes to the gradients
    that it recorded, which must be changed only in place. `compute` returns at once, and the CPU draws the next batch.
    """

    def __init__(self, loss: Loss, parameters: list[Tensor]) -> None:
        super().__init__(loss, parameters)
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []

    def compute(self, batch: Sequence[Tensor]) -> Tensor:
        if not self._inputs:
            self._record(batch)
        for own, part in zip(self._inputs, batch, strict=True):
            own.copy_(part)
        self._graph.replay()
        return self._value.clone()

    def _record(self, batch: Sequence[Tensor]) -> None:
        self._inputs = [part.to(self._parameters[0].device, copy=True) for part in batch]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            super().compute(self._inputs)  # the libraries set themselves up, which cannot be recorded
        # Other threads, such as NCCL's watchdog, may use the GPU meanwhile.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._value = super().compute(self._inputs)
