"""Training examples: a bounded number of short excerpts of stored audio."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.flac import read_span
from earmark.ingest.samples import Pcm
from earmark.serving.sampling import evenly
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.labels import LabelSet
from earmark.times import Span, Timeline, to_samples, to_seconds

LONGEST = to_samples(10.5)
LONGEST_TIMED = to_samples(3.0)  # where labels have times, shorter excerpts keep their precision
POOL_SHARE = 3  # excerpts that an unlabelled recording may give even when the pool is large
SHORTEST_S = 2.0  # a shorter excerpt counts as this long against the budget


@dataclass(frozen=True)
class Excerpt:
    content: Content
    first: int  # samples of the trimmed audio
    count: int
    speed: float = 1.0

    @property
    def spans(self) -> list[Span]:
        """Where it lay in the original."""
        stretches = self.content.timeline.locate(self.first, self.count)
        return [Span(to_seconds(start), to_seconds(end)) for start, end in stretches]

    @property
    def key(self) -> str:
        """The same for the same sound, in any home."""
        return f"{self.content.key}-{hashlib.sha256(f'{self.spans} {self.speed}'.encode()).hexdigest()[:12]}"

    @property
    def cost_s(self) -> float:
        return max(SHORTEST_S, to_seconds(self.count))


def cut(content: Content, longest: int = LONGEST) -> list[Excerpt]:
    """All of a content's trimmed audio, in equal excerpts."""
    length = to_samples(content.timeline.kept_s)
    count = math.ceil(length / longest)
    return [Excerpt(content, length // count * number, length // count) for number in range(count)]


def from_pool(pool: list[Content], budget_s: float) -> list[Excerpt]:
    """Excerpts spread over each recording, taking recordings in order until the budget is spent."""
    share = max(POOL_SHARE, int(budget_s / to_seconds(LONGEST) / max(1, len(pool))))
    chosen: list[Excerpt] = []
    for content in pool:
        if budget_s <= 0:
            break
        excerpts = cut(content)
        picked = [excerpts[i] for i in evenly(len(excerpts), share)]
        budget_s -= sum(excerpt.cost_s for excerpt in picked)
        chosen += picked
    return chosen


def from_labels(
    labelled: list[Content], labels: LabelSet, classes: list[str], budget_s: float
) -> tuple[list[Excerpt], NDArray[np.float32]]:
    """Excerpts and their targets (excerpt, class). Past the budget, common classes and long clips give way first."""
    excerpts, present, turns = [], [], []
    for content in sorted(labelled, key=lambda content: content.key):
        own = cut(content, LONGEST_TIMED if labels.is_timed(content.id) else LONGEST)
        own_turns = np.random.default_rng(0).permutation(len(own))
        for excerpt, row, turn in zip(own, _targets(own, labels, classes), own_turns, strict=True):
            if not np.isnan(row).all():
                excerpts.append(excerpt)
                present.append(np.flatnonzero(row == 1).tolist() or [-1])  # having no class counts as one
                turns.append(turn)
    order, places, sizes = np.argsort(turns, kind="stable"), [], Counter[int]()
    for number in order:
        sizes.update(present[number])
        places.append(min(sizes[column] for column in present[number]))
    order = order[np.argsort(places, kind="stable")]
    kept = [excerpts[i] for i in np.sort(order[np.cumsum([excerpts[i].cost_s for i in order]) <= budget_s])]
    # Made again, as those of all excerpts would take memory for each class.
    rows = [row for _, own in groupby(kept, lambda x: x.content.id) for row in _targets(list(own), labels, classes)]
    return kept, np.array(rows, np.float32).reshape(-1, len(classes))


def _targets(own: list[Excerpt], labels: LabelSet, classes: list[str]) -> NDArray[np.float32]:
    """For excerpts of one content: (excerpt, class)."""
    spans = [excerpt.spans for excerpt in own]
    by_span = labels.targets(own[0].content.id, list(chain.from_iterable(spans)), classes)
    return np.fmax.reduceat(by_span, np.cumsum([0, *map(len, spans[:-1])]))


def read_audio(files: Files, excerpts: list[Excerpt]) -> Iterator[Pcm]:
    """Each excerpt's samples, at their own speed. It seeks, so a recording's length costs nothing."""
    for excerpt in excerpts:
        first, end = excerpt.first, excerpt.first + excerpt.count
        assert excerpt.content.audio_file
        with files.open(excerpt.content.audio_file) as file:  # read as if nothing had been trimmed
            yield read_span(file, Timeline(((0, end),)), Span(to_seconds(first), to_seconds(end)))
