"""Spreads labels over the graph of nearest neighbours, and abstains where too little of any label arrives."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from earmark.ingest.samples import Floats
from earmark.serving.neighbours import NEIGHBOURS, graph_of, spread
from earmark.serving.sampling import FOLDS, deal_folds

SPREAD = 0.95  # the share of a label that goes on at each hop
HOPS = 40
SHARPNESS = 3
OWN_LEVEL_FROM = 5  # labels; with so many, a class's usual mass is half its own and half that of all classes
SLACK = 0.3  # in the logarithm of mass, below what three in four labelled clips get


def propagate(labelled: Floats, targets: NDArray, groups: list[str], pool: Floats) -> NDArray[np.float32]:
    """Soft targets (pool, class) from unit vectors. A sound like none of the labelled ones gets zeros."""
    seeds = np.column_stack([targets == 1, (targets == 0).all(axis=1)]).astype(np.float64)
    graph = graph_of(np.concatenate([labelled, pool]))
    mass = spread(graph, seeds, SPREAD, HOPS)
    votes = (mass / np.maximum(mass.sum(axis=0), 1e-30))[len(labelled) :] ** SHARPNESS
    # Classes that occur together in the labels do not compete.
    rivals = votes @ ((seeds.T @ seeds == 0) & ~np.eye(seeds.shape[1], dtype=bool))
    arrived = np.log(mass[len(labelled) :] + 1e-9)
    belongs = expit(SHARPNESS * (arrived - _least_mass(graph, seeds, groups, arrived)))
    return (belongs * votes / (votes + rivals + 1e-300))[:, :-1].astype(np.float32)


def _least_mass(graph: sparse.csr_array, seeds: NDArray, groups: list[str], arrived: NDArray) -> NDArray:
    """For each class, the logarithm of the mass that a true member should get.

    The measure is what labelled clips get from the other groups' labels, so it needs no example of a foreign sound.
    """
    fold_of = deal_folds(groups[row] for row in np.argsort(seeds.argmax(axis=1), kind="stable"))
    folds = np.array([fold_of[group] for group in groups])
    received = np.full(seeds.shape, np.nan)
    for fold in range(FOLDS):
        others = seeds * (folds != fold)[:, None]
        mass = spread(graph, others, SPREAD, HOPS)[: len(seeds)]
        mass = mass * seeds.sum(axis=0) / np.maximum(others.sum(axis=0), 1)
        judged = (seeds > others) & others.any(axis=0)
        received[judged] = np.log(mass[judged] + 1e-9)

    counts = (~np.isnan(received)).sum(axis=0)
    if not counts.any():  # one group a class: trust each label's own neighbourhood
        return np.sort(arrived, axis=0)[-min(NEIGHBOURS, len(arrived))]
    medians = np.zeros(len(counts))
    medians[counts > 0] = np.nanmedian(received[:, counts > 0], axis=0)
    shared = np.median(medians[counts > 0])
    usual = shared + (medians - shared).clip(-3, 3) * counts / (counts + OWN_LEVEL_FROM)
    return usual + max(-2, np.nanquantile(received - usual, 0.25)) - SLACK
