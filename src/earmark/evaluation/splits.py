"""Divides labelled items into folds, and a fold's training items into labels and a pool."""

import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold

from earmark.errors import EarmarkError
from earmark.ingest.items import NO_CLASS, Item, printable

FOLDS = 5  # where the list has none

Copies = dict[str, set[str]]  # by id, the other clips that hold the same recording


@dataclass(frozen=True)
class Split:
    fold: str
    labelled: list[Item]
    pool: list[Item]
    test: list[Item]


def classes_of(item: Item) -> list[str]:
    return sorted({label.name for label in item.labels if label.name and label.present})


def with_folds(items: list[Item], seed: int, copies: Copies | None = None) -> list[Item]:
    """The list's own folds or, if it has none, folds that keep each group together, and with it its copies."""
    labelled = [item for item in items if item.labels]
    if any(item.fold for item in labelled):
        if lacking := [item for item in labelled if not item.fold]:
            raise EarmarkError(f'{lacking[0].source} has no "fold", though other rows do. Give one to all or to none.')
        if len({item.fold for item in labelled}) < 2:
            raise EarmarkError(f'Every row is in fold "{labelled[0].fold}". Cross-validation needs two or more.')
        return items
    items = _with_joined_groups(items, copies or {})
    groups = [item.group or item.source for item in items if item.labels]
    strata = [(classes_of(item) or [NO_CLASS])[0] for item in labelled]
    if (count := min(FOLDS, len(set(groups)), max(Counter(strata).values()))) < 2:
        raise EarmarkError("Cross-validation needs at least two labelled recordings of a class.")
    with warnings.catch_warnings(action="ignore"):  # of classes smaller than the number of folds
        parts = list(StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(strata, strata, groups))
    folds = {groups[row]: str(number) for number, (_, rows) in enumerate(parts, 1) for row in rows}
    return [replace(item, fold=folds.get(item.group or item.source)) for item in items]


def _with_joined_groups(items: list[Item], copies: Copies) -> list[Item]:
    group_of = {item.id: item.group or item.source for item in items}
    joined = DisjointSet(group_of.values())
    for key, others in sorted(copies.items()):
        for other in sorted(others):
            joined.merge(group_of[key], group_of[other])
    return [replace(x, group=joined[group_of[x.id]]) if joined.subset_size(group_of[x.id]) > 1 else x for x in items]


def leak_notes(items: list[Item], copies: Copies) -> list[str]:
    by_id, notes = {item.id: item for item in items}, []
    pairs = [(by_id[key], by_id[other]) for key, own in sorted(copies.items()) for other in sorted(own)]
    if across := [(one, other) for one, other in pairs if one.fold != other.fold]:
        first, second = (printable(each.source) for each in across[0])
        notes.append(
            f"Clips whose recording is also in another fold: {len({one.id for one, _ in across}):,}, such as {first} "
            f"and {second}. Each is left out of training while the other is tested."
        )
    folds = defaultdict(set)
    for item in (item for item in items if item.fold and item.labels):
        folds[item.group or printable(item.source)].add(item.fold)
    if spanning := sorted(group for group, own in folds.items() if len(own) > 1):
        notes.append(
            f'Groups that span folds: {len(spanning):,}, such as "{spanning[0]}". The folds rule, which may flatter '
            'the figures. Without the column "fold", folds are made that keep each group whole.'
        )
    return notes


def fold_names(items: list[Item]) -> list[str]:
    return sorted({item.fold for item in items if item.fold and item.labels}, key=lambda name: (len(name), name))


def split(
    items: list[Item], fold: str, labels_per_class: int | None, rng: np.random.Generator, copies: Copies | None = None
) -> Split:
    """No copy of a test clip is trained on, and no unlabelled clip of its group."""
    test = [item for item in items if item.fold == fold and item.labels]
    leaked = {other for item in test for other in (copies or {}).get(item.id, ())}
    groups = {item.group or item.source for item in test}
    rest = [
        x for x in items if x.fold != fold and x.id not in leaked and (x.labels or (x.group or x.source) not in groups)
    ]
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
