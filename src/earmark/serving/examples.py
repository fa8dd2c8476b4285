"""What the recogniser learns from: stored windows, with what people or the teacher said of each."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.serving.frontend import tile_spans
from earmark.serving.index import Index, vector_ids
from earmark.store.contents import Content
from earmark.store.labels import LabelSet
from earmark.store.pseudo_labels import PseudoLabel
from earmark.times import Span

MOST_WINDOWS = 120  # of one recording
PSEUDO_ABSENT = 0.2  # the teacher's score below which a class counts as absent
PSEUDO_WEIGHT = 0.5


@dataclass(frozen=True)
class Example:
    windows: Floats  # (window, dimension)
    targets: NDArray[np.float32]  # (window, class): 1 present, 0 absent, NaN unknown
    group: str
    weight: float = 1.0
    is_label: bool = True  # not a model's guess
    is_unseen: bool = False  # by the encoder in its training


def window_targets(content: Content, labels: LabelSet, classes: list[str]) -> NDArray[np.float32]:
    return labels.targets(content.id, [Span(*span) for span in tile_spans(content.timeline).tolist()], classes)


def learnable_classes(labelled: list[Content], labels: LabelSet, named: set[str]) -> tuple[list[str], list[str]]:
    """The classes known to be present somewhere and absent somewhere, and what to tell the user of the others."""
    present: Counter[str] = Counter()
    absent: set[str] = set()
    names = np.array(labels.classes, object)
    for content in labelled:
        targets = window_targets(content, labels, labels.classes)
        present.update(names[(targets == 1).any(axis=0)])
        absent.update(names[(targets == 0).any(axis=0)])
    problems = {
        "Not learnt, as none of its labelled clips has sound that could be read": named - set(present),
        'Not learnt, as no clip is known to lack it; list it with another class or with clips labelled "none"': (
            set(present) - absent
        ),
        "Learnt from fewer than three clips, so label more": {name for name in absent if 0 < present[name] < 3},
    }
    notes = [f"{problem}: {', '.join(sorted(which))}." for problem, which in problems.items() if which]
    return sorted(absent & set(present)), notes


def from_labels(
    index: Index, content: Content, labels: LabelSet, classes: list[str], group: str, unseen: bool
) -> Example:
    targets = window_targets(content, labels, classes)
    is_positive = (targets == 1).any(axis=1)
    rows = np.union1d(_spread(np.flatnonzero(is_positive)), _spread(np.flatnonzero(~is_positive)))
    return Example(index.fetch(vector_ids(content.id, len(targets))[rows]), targets[rows], group, is_unseen=unseen)


def from_guess(
    index: Index, content: Content, guess: PseudoLabel, classes: list[str], trusted: set[str], group: str
) -> Example:
    spans = tile_spans(content.timeline)
    rows = np.flatnonzero((spans[:, 1] > guess.start_s) & (spans[:, 0] < guess.end_s))
    known = {name: 0.0 for name in trusted if guess.scores[name] < PSEUDO_ABSENT} | dict.fromkeys(
        trusted & set(guess.labels), 1.0
    )
    targets = np.tile(np.array([known.get(name, np.nan) for name in classes], np.float32), (len(rows), 1))
    windows = index.fetch(vector_ids(content.id, len(spans))[rows])
    return Example(windows, targets, group, PSEUDO_WEIGHT, is_label=False)


def _spread(rows: NDArray) -> NDArray:
    return rows[np.linspace(0, len(rows) - 1, min(MOST_WINDOWS, len(rows))).astype(int)]
