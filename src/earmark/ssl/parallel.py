"""Data-parallel training: each worker draws its share of a batch, and all take the same step."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, distributed


def workers() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def share_of(batch: int) -> int:
    return -(-batch // workers())


def own_draws(rng: np.random.Generator) -> np.random.Generator:
    return rng.spawn(workers())[distributed.get_rank()] if workers() > 1 else rng


@torch.no_grad()
def agree(tensors: Iterable[Tensor]) -> None:
    """All take the first worker's values. Principal components, for one, differ in sign between machines."""
    for tensor in tensors if workers() > 1 else ():
        values = tensor.contiguous()
        distributed.broadcast(values, 0)
        tensor.copy_(values)


def average_gradients(parameters: list[Tensor]) -> None:
    if workers() > 1:
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        total = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(total)
        for gradient, part in zip(gradients, total.split([each.numel() for each in gradients]), strict=True):
            gradient.copy_(part.view(gradient.shape) / workers())
