"""Spectral clustering of topic vectors: k-means on the leading eigenvectors of their neighbour graph."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans

from earmark.ingest.samples import Floats
from earmark.serving.encoder import unit
from earmark.serving.neighbours import graph_of
from earmark.serving.topics.description import Parts, centred, centres_of, joined, stacked
from earmark.serving.topics.spreading import USUAL_WORTH

COUNTS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 19, 22, 26, 30, 36, 44, 54, 64)  # tried where none is given
SPEECH_WORTH = 0.1  # of having words at all, which keeps talk and other sounds apart
SMALLEST = 4  # uploads for each cluster, on average
SAME_FROM = 0.3  # of two clusters' members, the share that they have in common


def upload_vectors(all_parts: list[Parts]) -> Floats:
    """One for each upload, made for comparing them with each other."""
    views = stacked(Parts(own.spans[:1], [unit(view.sum(axis=0))[None] for view in own.views]) for own in all_parts)
    has_words = unit(np.abs(views[-1]).sum(axis=1, keepdims=True))
    return joined([*centred(views, centres_of(views)), has_words], (*USUAL_WORTH, SPEECH_WORTH))


def cluster(vectors: Floats, count: int | None) -> list[NDArray]:
    """The rows of each cluster, largest first. Without a count, it is the one that splits the graph most cleanly."""
    counts = [count] if count else [each for each in COUNTS if each * SMALLEST <= len(vectors)] or [1]
    graph = graph_of(vectors)
    leading = linalg.eigh(graph.toarray(), subset_by_index=(len(vectors) - counts[-1], len(vectors) - 1))[1][:, ::-1]
    with warnings.catch_warnings(action="ignore"):  # of copies, which leave fewer distinct points than clusters
        splits = [KMeans(each, n_init=4, random_state=0).fit_predict(unit(leading[:, :each])) for each in counts]
    best = max(splits, key=lambda split: _modularity(graph, split))
    return sorted((np.flatnonzero(best == number) for number in np.unique(best)), key=len, reverse=True)


def _modularity(graph: sparse.csr_array, split: NDArray) -> float:
    belongs = np.eye(split.max() + 1)[split]
    between = belongs.T @ (graph @ belongs) / max(graph.sum(), 1e-12)
    return float(np.trace(between) - (between.sum(axis=0) ** 2).sum())


def successors(old: dict[int, set[int]], new: list[set[int]]) -> dict[int, int]:
    """For each new cluster that carries an old one on, that one's id."""
    shares = np.array([[len(own & other) / len(own | other) for other in old.values()] for own in new])
    pairs = zip(*linear_sum_assignment(shares.reshape(len(new), len(old)), maximize=True), strict=True)
    return {int(row): list(old)[column] for row, column in pairs if shares[row, column] >= SAME_FROM}
