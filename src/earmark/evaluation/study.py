"""All that cross-validation finds out about one recipe, for a report."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import NDArray

from earmark.ingest.samples import Floats, Pcm
from earmark.records.evaluation import Evaluation

FINAL, BLOCKS = "final embeddings", "gated blocks' features"  # kinds of embedding
REFERENCE, MFCC = "frozen pretrained embeddings", "MFCCs"

Curves = dict[str, list[float]]
"""By name, such as "validation accuracy": a value for each epoch, or for evenly spaced steps."""


@dataclass(frozen=True)
class Clip:
    id: str
    source: str
    fold: str


@dataclass(frozen=True)
class Study:
    """Rows are the tested clips, fold after fold; with several draws, a clip has a row for each."""

    evaluation: Evaluation
    clips: list[Clip]
    truth: NDArray  # (clip, class), of the evaluation's classes
    scores: NDArray  # all 0 for a clip without sound
    tagged: NDArray
    curves: list[Curves]  # for each of the evaluation's folds
    # Each fold has its own model, so only one fold's embeddings can be compared. These are its rows that have sound.
    embedded: list[int]
    embeddings: dict[str, Floats]  # by kind: (embedded clip, dimension)
    audio: Callable[[int], Pcm]  # a row's trimmed audio, up to 30 s of it; empty without sound
