"""What the teacher's and the student's training share: the examples' weights, the loss and the loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional

from earmark.progress import Advance
from earmark.ssl.device import repeatable_convolutions, reusing_memory
from earmark.ssl.gradients import Gradients, Loss, ReplayedGradients
from earmark.ssl.parallel import agree, average_gradients

WARM_UP = 0.15  # of the steps
WEIGHT_DECAY = 0.01
GRADIENT_LIMIT = 2.0
CURVE_POINTS = 40


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Repeatable randomness that leaves the caller's as it was."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):  # it warns of several GPUs unless they are named
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)


def class_weights(targets: NDArray) -> NDArray[np.float64]:
    """How often to draw each example, so that every class, and having none, is drawn about as often."""
    members = np.nan_to_num(targets).astype(np.float64)
    members = np.column_stack([members, 1 - members.max(axis=1)])
    sizes = members.sum(axis=0)
    sizes[-1] = max(sizes[-1], sizes[:-1].mean())  # a few doubtful examples are not a class
    weights = (members / np.maximum(sizes, 1)).sum(axis=1)
    return weights / weights.sum()


def half_balanced(targets: NDArray) -> NDArray[np.float64]:
    """Between `class_weights` and even ones, for a pool: its many sounds of no class must be heard too."""
    return (class_weights(targets) + 1 / len(targets)) / 2


def masked_loss(logits: Tensor, targets: Tensor, presence_weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy, summed over an example's classes. Unknown targets are NaN and count for nothing."""
    losses = functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), pos_weight=presence_weights, reduction="none"
    )
    return (losses * ~targets.isnan()).sum(1).mean()


def optimise(
    groups: list[dict[str, Any]], steps: int, draw: Callable[[], Sequence[Tensor]], loss: Loss, advance: Advance
) -> list[float]:
    """AdamW on the loss of drawn batches, rising to each group's `lr` and falling to zero. Gives the loss's course.

    On a GPU all batches must have the same shapes.
    """
    optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (WARM_UP * steps), (1 + np.cos(np.pi * step / steps)) / 2)
    )
    batches = (draw() for _ in range(steps))
    losses = descend(optimiser, batches, loss, advance, schedule, GRADIENT_LIMIT, is_uniform=True)
    return [round(float(some.mean()), 4) for some in np.array_split(losses, min(CURVE_POINTS, steps))]


def descend(
    optimiser: torch.optim.Optimizer,
    batches: Iterable[Sequence[Tensor]],
    loss: Loss,
    advance: Advance,
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
    gradient_limit: float | None = None,
    is_uniform: bool = False,
) -> NDArray:
    """A step for each batch. Gives their losses. Uniform batches have the same shapes, so a GPU can replay its work."""
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    agree(parameters)
    gradients = (ReplayedGradients if is_uniform and parameters[0].is_cuda else Gradients)(loss, parameters)
    losses = []
    # NumPy's idle threads would spin against torch's.
    with reusing_memory(), repeatable_convolutions(), threadpool_limits(1, "blas"):
        for batch in batches:
            losses.append(gradients.compute(batch))
            average_gradients(parameters)
            if gradient_limit:
                torch.nn.utils.clip_grad_norm_(parameters, gradient_limit)
            optimiser.step()
            if schedule:
                schedule.step()
            advance(1)
    return torch.stack(losses).cpu().numpy()
