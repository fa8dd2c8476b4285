"""Divides labelled items into folds, and a fold's training items into labels and a pool."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from earmark.errors import EarmarkError
from earmark.ingest.items import NO_CLASS, Item

FOLDS = 5  # where the list has none


@dataclass(frozen=True)
class Split:
    fold: str
    labelled: list[Item]
    pool: list[Item]
    test: list[Item]


def classes_of(item: Item) -> list[str]:
    return sorted({label.name for label in item.labels if label.name and label.present})


def with_folds(items: list[Item], seed: int) -> list[Item]:
    """The list's own folds or, if it has none, folds that keep each group together."""
    labelled = [item for item in items if item.labels]
    if any(item.fold for item in labelled):
        if lacking := [item for item in labelled if not item.fold]:
            raise EarmarkError(f'{lacking[0].source} has no "fold", though other rows do. Give one to all or to none.')
        if len({item.fold for item in labelled}) < 2:
            raise EarmarkError(f'Every row is in fold "{labelled[0].fold}". Cross-validation needs two or more.')
        return items
    groups = [item.group or item.source for item in labelled]
    strata = [(classes_of(item) or [NO_CLASS])[0] for item in labelled]
    if (count := min(FOLDS, len(set(groups)), max(Counter(strata).values()))) < 2:
        raise EarmarkError("Cross-validation needs at least two labelled recordings of a class.")
    with warnings.catch_warnings(action="ignore"):  # of classes smaller than the number of folds
        parts = list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(strata, strata, groups))
    folds = {groups[row]: str(number) for number, (_, rows) in enumerate(parts, 1) for row in rows}
    return [replace(item, fold=folds.get(item.group or item.source)) for item in items]


def fold_names(items: list[Item]) -> list[str]:
    return sorted({item.fold for item in items if item.fold and item.labels}, key=lambda name: (len(name), name))


def split(items: list[Item], fold: str, labels_per_class: int | None, rng: np.random.Generator) -> Split:
    test = [item for item in items if item.fold == fold and item.labels]
    rest = [item for item in items if item.fold != fold]
    kept = {item.id for item in rest if item.labels}
    if labels_per_class:
        counts: Counter[str] = Counter()
        kept = set()
        for item in (rest[row] for row in rng.permutation(len(rest)) if rest[row].labels):
            if any(counts[name] < labels_per_class for name in classes_of(item) or [NO_CLASS]):
                kept.add(item.id)
                counts.update(classes_of(item) or [NO_CLASS])
    pool = [replace(item, labels=(), topic=None) for item in rest if item.id not in kept]
    return Split(fold, [item for item in rest if item.id in kept], pool, test)
