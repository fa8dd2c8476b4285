"""Spreads a few topic labels over the pool, and weighs the views by what each is worth on held-out labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from earmark.ingest.samples import Floats
from earmark.serving.encoder import unit
from earmark.serving.index import Ids
from earmark.serving.neighbours import graph_of, spread
from earmark.serving.sampling import FOLDS, deal_folds, evenly
from earmark.serving.topics.lookup import TEMPERATURE, Ballots

USUAL_WORTH = (0.07, 0.03, 0.9)  # of sound, events and words, where no labels tell
LEAST_SOUND = 0.002  # so that uploads without words can still be compared
JUDGED = 600  # labelled parts on which a view's worth is measured
ONWARD = 0.9
HOPS = 20
SHARPNESS = 3
REFINEMENTS = 4
NAMED_PARTS = 10  # nearest to a topic's name; together they count as one label
NAME_WEIGHT = 0.1
RANKS = 3  # choices on a ballot
FAR_QUANTILE = 0.05  # of the mass that reaches held-out labels
FAR_SLACK = 0.5  # in its logarithm
FARTHEST = 2.0  # below the usual, however scattered the labels are
OWN_LEVEL_FROM = 5  # labels; with so many, a topic's usual mass is half its own and half that of all topics
LONELY_QUANTILE = 0.01  # of the cosines from voters to the nearest of another recording
LONELY_SLACK = 0.05


@dataclass(frozen=True)
class Stated:
    choices: NDArray  # of the labelled parts, which come first
    groups: NDArray  # the source recording of every part


def worth_of(views: list[Floats], stated: Stated) -> list[float]:
    """By how surely each view puts a label nearer to other recordings of its topic than to those of others."""
    rows = evenly(len(stated.choices), JUDGED)
    skills = np.array([_skill(view[rows], stated.choices[rows], stated.groups[rows]) for view in views])
    worth = skills**4 if skills.any() else np.array(USUAL_WORTH) * [bool(view.size) for view in views]
    return np.maximum(worth / worth.sum(), (LEAST_SOUND, 0, 0)).round(4).tolist()


def _skill(view: Floats, choices: NDArray, groups: NDArray) -> float:
    """The area under the curve above one half, less what chance gives with so few recordings."""
    present = view.any(axis=1)
    areas: dict[str, list[float]] = {}
    for cosines, choice, group in zip(view[present] @ view.T, choices[present], groups[present], strict=True):
        others = present & (groups != group)
        same, rest = cosines[others & (choices == choice)], np.sort(cosines[others & (choices != choice)])
        if len(same) and len(rest):
            beaten = np.searchsorted(rest, same) + np.searchsorted(rest, same, "right")
            areas.setdefault(group, []).append(beaten.mean() / 2 / len(rest))
    means = [np.mean(own) for own in areas.values()]
    return max(0.0, float(np.mean(means) - 0.5 - np.std(means) / len(means) ** 0.5)) if len(means) > 1 else 0.0


def named_seeds(words: Floats, names: Floats, stated: Stated) -> NDArray:
    """Weak labels for what is said that is like a topic's name, if the names put most labels right: (part, choice)."""
    likeness = words @ unit(names - names.mean(axis=0)).T
    has_words = np.flatnonzero(words[: len(stated.choices)].any(axis=1))
    right = (likeness[: len(stated.choices)].argmax(axis=1) == stated.choices)[has_words]
    chance, seeds = 1 / len(names), np.zeros(likeness.shape)
    if len(right) and right.mean() > chance + 2 * (chance * (1 - chance) / len(right)) ** 0.5:
        nearest = np.argsort(-likeness, axis=0)[: min(NAMED_PARTS, len(words) // (4 * len(names)))]
        np.put_along_axis(seeds, nearest, NAME_WEIGHT, axis=0)
    return seeds


def ballots_of(ids: Ids, vectors: Floats, stated: Stated, count: int, hints: NDArray | None = None) -> Ballots:
    """For so many choices."""
    graph = graph_of(vectors).astype(np.float32)
    fold_of = deal_folds(stated.groups[np.argsort(stated.choices, kind="stable")])
    editions = np.zeros(len(ids), np.int64)
    editions[: len(stated.choices)] = [1 + fold_of[group] for group in stated.groups[: len(stated.choices)]]
    sizes = np.bincount(stated.choices, minlength=count)
    received = np.full(len(stated.choices), np.nan)
    ranked = []
    for edition in range(1 + FOLDS):
        is_held = editions[: len(stated.choices)] == edition
        seeds = np.zeros((len(ids), count), np.float32)
        seeds[np.flatnonzero(~is_held), stated.choices[~is_held]] = 1
        mass = spread(graph, seeds, ONWARD, HOPS)
        shares = _refined(vectors, mass if hints is None else mass + _hinted(graph, hints, seeds), seeds)
        level = np.log(mass * sizes / seeds.sum(axis=0).clip(1) + 1e-9)
        judged = np.flatnonzero(is_held & (seeds.sum(axis=0) > 0)[stated.choices])
        received[judged] = level[judged, stated.choices[judged]]
        choices = np.argsort(-shares, axis=1, kind="stable")[:, :RANKS]
        ranked.append((choices, *(np.take_along_axis(each, choices, axis=1) for each in (shares, level))))
    choices, shares, levels = map(np.stack, zip(*ranked, strict=True))
    is_reached = (levels >= _least_levels(received, stated.choices, count)[choices])[..., :1]
    order = np.argsort(ids)
    shares = (shares * is_reached)[:, order].astype(np.float32)
    return Ballots(
        ids[order], editions[order], choices[:, order].astype(np.int32), shares, _least_cosine(vectors, stated.groups)
    )


def _hinted(graph: sparse.csr_array, hints: NDArray, seeds: NDArray) -> NDArray:
    return spread(graph, hints * seeds.any(axis=0), ONWARD, HOPS)


def _refined(vectors: Floats, mass: NDArray, seeds: NDArray) -> NDArray:
    """The graph knows what is near, and the topics' centres what is alike from afar. Both have a say."""
    is_stated = seeds.any(axis=1, keepdims=True)
    by_graph = np.where(is_stated, seeds, _rows_to_one(_columns_to_one(mass.astype(np.float64)) ** SHARPNESS))
    shares, prior = by_graph, (by_graph + 1e-3) ** 0.5 * seeds.any(axis=0) * by_graph.any(axis=1, keepdims=True)
    for _ in range(REFINEMENTS):
        likeness = np.exp(vectors @ unit(shares.T.astype(np.float32) @ vectors).T / TEMPERATURE)
        shares = np.where(is_stated, seeds, _rows_to_one(_columns_to_one(_rows_to_one(likeness * prior))))
    return shares


def _rows_to_one(values: NDArray) -> NDArray:
    return values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300)


def _columns_to_one(values: NDArray) -> NDArray:
    return _rows_to_one(values.T).T


def _least_levels(received: NDArray, choices: NDArray, count: int) -> NDArray:
    """For each choice, the mass below which a part is far from its labels. Never above what a label itself has."""
    if not (is_known := ~np.isnan(received)).any():
        return np.full(count, np.log(1e-3))
    sizes = np.bincount(choices, minlength=count).clip(1)
    received, choices = received[is_known], choices[is_known]
    shared = np.median(received) + np.log(sizes / np.median(sizes[choices])).clip(max=0)  # fewer labels send less
    usual = shared + np.bincount(choices, received - shared[choices], count) / (
        np.bincount(choices, None, count) + OWN_LEVEL_FROM
    )
    below = min(FARTHEST, FAR_SLACK - np.quantile(received - usual[choices], FAR_QUANTILE))
    return (usual - below).clip(np.log(1e-6), 0)


def _least_cosine(vectors: Floats, groups: NDArray) -> Floats:
    rows, numbers = evenly(len(vectors), JUDGED), np.unique(groups, return_inverse=True)[1]
    to_others = np.where(numbers[rows, None] != numbers, vectors[rows] @ vectors.T, 0).max(axis=1)
    return np.full(1, np.quantile(to_others, LONELY_QUANTILE) - LONELY_SLACK, np.float32)
