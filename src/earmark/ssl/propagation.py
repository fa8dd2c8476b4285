"""Spreads labels over the graph of nearest neighbours, so that the teacher learns the pool's shape too."""

import faiss
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from earmark.ingest.samples import Floats

NEIGHBOURS = 10
EDGE_POWER = 3
SPREAD = 0.9  # the share of a label that goes on at each hop
HOPS = 40
SHARPNESS = 3


def propagate(labelled: Floats, targets: NDArray, pool: Floats) -> NDArray[np.float32]:
    """Soft targets (pool, class) from unit vectors. They are NaN where no label arrives."""
    present = (targets == 1).astype(np.float64)
    classless = (targets == 0).all(axis=1)
    seeds = np.zeros((len(labelled) + len(pool), targets.shape[1] + 1))
    seeds[: len(labelled)] = np.column_stack([present, classless])
    graph = _graph(np.concatenate([labelled, pool]))
    mass = seeds
    for _ in range(HOPS):
        mass = SPREAD * (graph @ mass) + seeds
    mass = (mass / np.maximum(mass.sum(axis=0), 1e-30))[len(labelled) :] ** SHARPNESS
    # Classes that occur together in the labels do not compete.
    together = seeds.T @ seeds > 0
    rivals = mass @ ~(together | np.eye(len(together), dtype=bool))
    with np.errstate(invalid="ignore"):
        return (mass / (mass + rivals))[:, :-1].astype(np.float32)


def _graph(vectors: Floats) -> sparse.csr_array:
    """Symmetric and normalised."""
    count = min(NEIGHBOURS + 1, len(vectors))
    cosines, columns = faiss.knn(vectors, vectors, count, faiss.METRIC_INNER_PRODUCT)
    rows = np.repeat(np.arange(len(vectors)), count)
    weights = cosines.ravel().clip(0) ** EDGE_POWER * (rows != columns.ravel())
    edges = sparse.csr_array((weights, (rows, columns.ravel())), shape=(len(vectors), len(vectors)))
    edges = edges + edges.T
    scale = sparse.diags_array(np.maximum(edges.sum(axis=1), 1e-12) ** -0.5)
    return scale @ edges @ scale
