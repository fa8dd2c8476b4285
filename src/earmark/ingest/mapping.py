"""Applies the `[classes]` table to a labelled source: which rows are examples, which negatives, and which go."""

import difflib
import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.items import NO_CLASS, Item, label_named, printable
from earmark.ingest.ontology import Ontology, label_key
from earmark.records.stored import Label
from earmark.settings.classes import ClassRule, ClassSettings


class Fate(Enum):
    """Of a row that has none of the classes. The value says why it is left out."""

    OTHER = "beyond the cap on negatives"
    EXCLUDED = "with an excluded label"
    VAGUE = "too vague to be a negative"


@dataclass(frozen=True)
class Selection:
    """What the table made of one source."""

    negatives: int
    left_out: dict[str, int]  # by cause
    others: list[str]  # the labels that belong to no class, commonest first
    matched: frozenset[str]  # the table's names that some row has, itself or through a descendant
    known: dict[str, str]  # by key, the labels of the source and of the ontology, and the latter's ids


def select(
    items: list[Item], source: Path, settings: ClassSettings, ontology: Ontology, is_published: bool
) -> tuple[list[Item], Selection]:
    counts = Counter(label.name for item in items for label in item.labels if label.name)
    mapper = _Mapper(settings.rules, ontology, counts, is_published)
    fates = [mapper.fate(item.labels) for item in items]
    covered = sorted({label.name for fate in fates if isinstance(fate, tuple) for label in fate if label.name})
    others = [row for row, fate in enumerate(fates) if fate is Fate.OTHER]
    sample = heapq.nsmallest(settings.negatives if covered else 0, others, key=lambda row: _lot(items[row], source))
    absent = tuple(Label(name, present=False) for name in covered)
    for row in sample:
        fates[row] = absent
    kept = [replace(item, labels=fate) for item, fate in zip(items, fates, strict=True) if isinstance(fate, tuple)]

    keys = {label_key(name): name for name in counts}
    names = {name for rule in settings.rules.values() for name in rule.labels + rule.exclude}
    selection = Selection(
        negatives=len(sample),
        left_out=dict(Counter(fate.value for fate in fates if isinstance(fate, Fate))),
        others=[name for name, _ in counts.most_common() if not mapper.classes[name]],
        matched=frozenset(name for name in names if ontology.with_descendants([name]) & keys.keys()),
        known={label_key(each): name for mid, name in ontology.names.items() for each in (mid, name)} | keys,
    )
    if not any(item.labels for item in kept):
        fix = f"Its commonest labels are {quoted(selection.others or list(counts))}."
        raise EarmarkError(
            " ".join([f"No row of {source.name} has a class of [classes].", *unmatched(settings, [selection]), fix])
        )
    return kept, selection


def unmatched(settings: ClassSettings, selections: Sequence[Selection]) -> list[str]:
    """A message for each name in the table that is in none of the sources."""
    matched = {name for selection in selections for name in selection.matched}
    known = {key: name for selection in selections for key, name in selection.known.items()}
    messages = []
    for own, rule in settings.rules.items() if selections else ():
        for name in rule.labels + rule.exclude:
            if name in matched:
                continue
            if (key := label_key(name)) not in known:
                close = difflib.get_close_matches(key, known, 1, 0.8) or [each for each in known if key in each]
                close = sorted(close, key=len) or difflib.get_close_matches(key, known, 1)
                hint = f' Did you mean "{known[close[0]]}"?' if close else ""
                messages.append(f'classes.{own}: "{name}" matches no label.{hint}')
            elif name in rule.labels:
                messages.append(f'classes.{own}: "{name}" is one of AudioSet\'s labels, but no row has it.')
    return messages


def quoted(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(f'"{name}"' for name in names[:most]) + more


def _lot(item: Item, source: Path) -> bytes:
    """A row's place in the draw depends on that row alone: not on the others, their order, or where the list lies."""
    written = item.source.removeprefix(f"{source}/").removeprefix(f"{source.parent}/")
    return hashlib.sha256(f"{printable(written)} {item.crop.key}".encode()).digest()


class _Mapper:
    def __init__(
        self, rules: dict[str, ClassRule], ontology: Ontology, labels: Iterable[str], is_published: bool
    ) -> None:
        wanted = {own: ontology.with_descendants(rule.labels) for own, rule in rules.items()}
        barred = {own: ontology.with_descendants(rule.exclude) for own, rule in rules.items()}
        self._keys = {name: label_key(name) for name in labels}
        self._barred_from = {name: {own for own in rules if key in barred[own]} for name, key in self._keys.items()}
        self.classes = {name: [own for own in rules if key in wanted[own]] for name, key in self._keys.items()}
        if not is_published:  # the user's own labels may be the classes already
            for name, key in self._keys.items():
                self.classes[name] = self.classes[name] or [own for own in rules if label_key(own) == key]
        anything = frozenset().union(*(keys for own, keys in wanted.items() if own.casefold() != NO_CLASS))
        below = {name: ontology.with_descendants([name]) - {key} for name, key in self._keys.items()}
        self._broader = {name: keys for name, keys in below.items() if keys & anything}
        self.fate = cache(self._fate)

    def _fate(self, labels: tuple[Label, ...]) -> tuple[Label, ...] | Fate:
        if not (names := [label.name for label in labels if label.name]):
            return labels
        classes = {own for name in names for own in self.classes[name]}
        struck: set[str] = set()
        for name in names:
            if barred := self._barred_from[name] & classes:
                if not set(self.classes[name]) - self._barred_from[name]:  # the table does not say what it is instead
                    return Fate.EXCLUDED
                struck |= barred
        mapped = [
            replace(label_named(own), span=label.span)
            for label in labels
            for own in self.classes.get(label.name or "", ())
            if own not in struck
        ]
        if mapped:
            return tuple(dict.fromkeys([label for label in mapped if label.present] or [label_named(NO_CLASS)]))
        if struck:
            return Fate.EXCLUDED
        keys = {self._keys[name] for name in names}
        is_vague = any(name in self._broader and not self._broader[name] & keys for name in names)
        return Fate.VAGUE if is_vague else Fate.OTHER
