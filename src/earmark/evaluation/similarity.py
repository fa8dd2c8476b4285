"""Representational similarity analysis: do two descriptions of the same clips find the same pairs far apart?

Distances are condensed, as SciPy's are: one for each pair of clips.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import cosine_distances

FEWEST_CLIPS = 4
FEWEST_CLIPS_FOR_FEATURES = 10  # with fewer, nine features fit almost any distances
PERMUTATIONS = 999
FALSE_DISCOVERY_RATE = 0.05
NEGLIGIBLE = 1e-6  # of a unit vector's length


@dataclass(frozen=True)
class Association:
    """Of a model's distances with the part of one feature's distances that the other features do not explain."""

    feature: str
    correlation: float
    p: float  # one-sided
    q: float  # p, corrected for the false discovery rate over the features

    @property
    def retained(self) -> bool:
        return self.correlation > 0 and self.q <= FALSE_DISCOVERY_RATE


def model_distances(embeddings: NDArray) -> NDArray | None:
    """Cosine distances of (clip, dimension). None if they cannot be ranked: too few, all alike or not finite."""
    if len(embeddings) < FEWEST_CLIPS or not embeddings.size or not np.isfinite(embeddings).all():
        return None
    distances = squareform(cosine_distances(embeddings.astype(np.float64)), checks=False).round(12)
    return distances if np.ptp(distances) else None


def feature_distances(described: list[dict[str, NDArray]]) -> dict[str, NDArray]:
    """From each clip's features. Euclidean, which for a single number is the absolute difference."""
    return {name: pdist([clip[name] for clip in described]) for name in described[0]}


def agreement(one: NDArray, other: NDArray) -> float:
    """Spearman's correlation of two models' distances."""
    return float(_unit_ranks(one) @ _unit_ranks(other))


def associations(model: NDArray, features: dict[str, NDArray], seed: int = 0) -> list[Association]:
    """Semi-partial Spearman correlations. A feature that is constant, or that the others determine, has none.

    Pairs that share a clip are not independent, so chance is measured by shuffling clips and not pairs.
    """
    if not (own := _own_parts(features)):
        return []
    parts, ranks = np.stack(list(own.values())), _unit_ranks(model)
    correlations = parts @ ranks
    square, random = squareform(ranks), np.random.default_rng(seed)
    as_high = np.zeros(len(parts))
    for _ in range(PERMUTATIONS):
        order = random.permutation(len(square))
        shuffled = squareform(square[order].take(order, axis=1), checks=False)
        as_high += parts @ shuffled >= correlations - 1e-12
    p = (as_high + 1) / (PERMUTATIONS + 1)
    figures = np.column_stack([correlations, p, stats.false_discovery_control(p)]).tolist()
    return [Association(name, *row) for name, row in zip(own, figures, strict=True)]


def _own_parts(features: dict[str, NDArray]) -> dict[str, NDArray]:
    """Each feature's ranks less their regression on the others' ranks, at unit length."""
    ranks = np.column_stack([_unit_ranks(distances) for distances in features.values()])
    parts = {}
    for column, name in enumerate(features):
        own, others = ranks[:, column], np.delete(ranks, column, axis=1)
        residual = own - others @ np.linalg.lstsq(others, own)[0]
        if (length := np.linalg.norm(residual)) > NEGLIGIBLE:
            parts[name] = residual / length
    return parts


def _unit_ranks(distances: NDArray) -> NDArray:
    centred = stats.rankdata(distances) - (len(distances) + 1) / 2
    return centred / (np.linalg.norm(centred) or 1)
