"""The graph of nearest neighbours, over which labels spread and in which clusters are found."""

import faiss
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from earmark.ingest.samples import Floats

NEIGHBOURS = 15
EDGE_POWER = 3
ONE_SIDED_EDGE = 0.1  # the weight of a neighbour that does not return the favour


def graph_of(vectors: Floats) -> sparse.csr_array:
    """Symmetric and normalised."""
    count = min(NEIGHBOURS + 1, len(vectors))
    cosines, columns = faiss.knn(vectors, vectors, count, faiss.METRIC_INNER_PRODUCT)
    rows = np.repeat(np.arange(len(vectors)), count)
    weights = (cosines.clip(0) ** EDGE_POWER / np.arange(count).clip(1) ** 0.5).ravel() * (rows != columns.ravel())
    edges = sparse.csr_array((weights, (rows, columns.ravel())), shape=(len(vectors), len(vectors)))
    edges = ONE_SIDED_EDGE * (edges + edges.T) + edges.minimum(edges.T)
    scale = sparse.diags_array(np.maximum(edges.sum(axis=1), 1e-12) ** -0.5)
    return scale @ edges @ scale


def spread(graph: sparse.csr_array, seeds: NDArray, onward: float, hops: int) -> NDArray:
    """How much of each label reaches each row, if the share `onward` goes on at each hop. Seeds are the first rows."""
    mass = start = np.pad(seeds, ((0, graph.shape[0] - len(seeds)), (0, 0)))
    for _ in range(hops):
        mass = onward * (graph @ mass) + start
    return mass
