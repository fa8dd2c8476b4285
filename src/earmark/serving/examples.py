"""What the recogniser learns from: stored windows, with what people or the teacher said of each."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Chunk, Floats
from earmark.records.stored import NO_CLASS
from earmark.serving.encoder import Encoder, unit
from earmark.serving.frontend import TILE, tile_spans
from earmark.serving.index import Index, vector_ids
from earmark.serving.sampling import evenly
from earmark.serving.synthetic import foreign_sound
from earmark.store.contents import Content
from earmark.store.labels import LabelSet
from earmark.store.pseudo_labels import PseudoLabel
from earmark.times import Span

MOST_WINDOWS = 120  # of one recording
FOREIGN_SOUNDS = 400
LEAST_OWN_WEIGHT = FOREIGN_SOUNDS / 4  # of all real recordings together
FULL_WEIGHT_WINDOWS = 10  # a recording counts for more with its length, up to this
PSEUDO_ABSENT = 0.2  # the teacher's score below which a class counts as absent
PSEUDO_WEIGHT = 0.5


@dataclass(frozen=True)
class Example:
    windows: Floats  # (window, dimension)
    targets: NDArray[np.float32]  # (window, class): 1 present, 0 absent, NaN unknown
    content_id: int
    group: str
    weight: float = 1.0
    is_timed: bool = False  # its labels say where, and not only whether
    is_unseen: bool = False  # by the encoder in its training

    @property
    def total_weight(self) -> float:
        return self.weight * min(len(self.windows), FULL_WEIGHT_WINDOWS) ** 0.5


def window_targets(content: Content, labels: LabelSet, classes: list[str]) -> NDArray[np.float32]:
    return labels.targets(content.id, [Span(*span) for span in tile_spans(content.timeline).tolist()], classes)


def learnable_classes(labelled: list[Content], labels: LabelSet, named: set[str]) -> tuple[list[str], list[str]]:
    """The classes that are heard in some labelled recording, and what to tell the user of the weak ones."""
    present: Counter[str] = Counter()
    absent: set[str] = set()
    names, alike = np.array(labels.classes, object), defaultdict(list)
    for content in labelled:  # without times, the same statements give the same targets
        alike[content.id if labels.is_timed(content.id) else tuple(labels.statements[content.id])].append(content)
    for same in alike.values():
        targets = window_targets(same[0], labels, labels.classes)
        present.update(dict.fromkeys(names[(targets == 1).any(axis=0)], len(same)))
        absent.update(names[(targets == 0).any(axis=0)])
    problems = {
        "Not learnt, as no clip with sound has the label": named - set(present),
        f'No clip is known to lack these, so false alarms are unchecked; label some "{NO_CLASS}"': set(present)
        - absent,
        "Learnt from fewer than three clips, so label more": {name for name in present if present[name] < 3},
    }
    return sorted(present), [f"{problem}: {', '.join(sorted(which))}." for problem, which in problems.items() if which]


def from_labels(index: Index, content: Content, labels: LabelSet, classes: list[str], group: str) -> Example | None:
    """Only the windows of which something is known: a verdict speaks of a few seconds in an hour."""
    targets = window_targets(content, labels, classes)
    if is_timed := labels.is_timed(content.id):
        is_positive, is_negative = (targets == 1).any(axis=1), (targets == 0).any(axis=1)
        rows = np.union1d(_spread(np.flatnonzero(is_positive)), _spread(np.flatnonzero(is_negative & ~is_positive)))
        chosen = targets[rows]
    else:  # the rows are all one, and share its memory
        rows = evenly(len(targets), MOST_WINDOWS)
        chosen = targets[: len(rows)]
    if np.isnan(chosen).all():
        return None
    return Example(
        index.fetch(vector_ids(content.id, len(targets))[rows]), chosen, content.id, group, is_timed=is_timed
    )


def from_guess(
    index: Index, content: Content, guess: PseudoLabel, classes: list[str], trusted: dict[str, str], group: str
) -> Example:
    """`trusted` gives today's name for each of the teacher's classes whose guesses still hold."""
    spans = tile_spans(content.timeline)
    rows = np.flatnonzero((spans[:, 1] > guess.start_s) & (spans[:, 0] < guess.end_s))
    known = {new: 0.0 for old, new in trusted.items() if guess.scores[old] < PSEUDO_ABSENT}
    known |= {new: 1.0 for old, new in trusted.items() if old in guess.labels}
    targets = np.tile(np.array([known.get(name, np.nan) for name in classes], np.float32), (len(rows), 1))
    return Example(index.fetch(vector_ids(content.id, len(spans))[rows]), targets, content.id, group, PSEUDO_WEIGHT)


def foreign_windows(encoder: Encoder) -> Floats:
    """Of generated sounds of no class. They are not the ones that the student was trained on."""
    return unit(encoder.embed_tiles(_foreign_sounds()).reshape(FOREIGN_SOUNDS, 2, -1).sum(axis=1))


def with_foreign(real: list[Example], windows: Floats, classes: int) -> list[Example]:
    """A few real recordings are given more weight, or the generated ones would drown what tells their classes apart."""
    gain = max(1.0, LEAST_OWN_WEIGHT / (sum(example.total_weight for example in real) or 1))
    generated = [Example(window[None], np.zeros((1, classes), np.float32), 0, "generated") for window in windows]
    return [replace(example, weight=gain * example.weight) for example in real] + generated


@cache  # a cross-validation has an encoder for each fold
def _foreign_sounds() -> list[Chunk]:
    rng = np.random.default_rng([1, 1])
    return [Chunk(0, foreign_sound(2 * TILE, rng)) for _ in range(FOREIGN_SOUNDS)]


def _spread(rows: NDArray) -> NDArray:
    return rows[evenly(len(rows), MOST_WINDOWS)]
