"""Similar uploads: the index proposes candidates, and their exact windows rank them."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sqlalchemy import Connection

from earmark.errors import UsageError
from earmark.ingest.samples import Floats
from earmark.records import Hit
from earmark.serving.encoder import pool_upload
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, UPLOAD, WINDOW_BITS, Index, content_ids
from earmark.serving.topics.lookup import TopicLookup
from earmark.serving.vectors import windows_of
from earmark.store import clusters, contents, labels, scores, uploads
from earmark.store.files import Files
from earmark.store.given_topics import key_of, names_in
from earmark.store.uploads import Upload

PROBES = 16  # windows of the query that are looked up in the index
COMPARED = 256  # windows of the query that are compared with each candidate
NEAREST_WINDOWS = 64  # for each probe
SELECTIVE = 10_000  # contents; where a filter leaves no more, the index is searched among those alone


@dataclass(frozen=True)
class Filter:
    """A result has all that is given."""

    tag: str | None = None
    topic: str | None = None  # given to it, voted, or that of its cluster
    since: datetime | None = None  # of when it was first stored
    until: datetime | None = None
    columns: dict[str, str] = field(default_factory=dict)
    leave_out: str | None = None


def columns_of(conditions: list[str]) -> dict[str, str]:
    if odd := [each for each in conditions if "=" not in each]:
        raise UsageError(f'A condition on a column is like channel=news; got "{odd[0]}".')
    columns = {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in conditions)}
    if len(columns) < len(conditions):
        raise UsageError("A column has one value, so name each column once.")
    return columns


def similar_uploads(db: Connection, files: Files, encoder_id: str, query: Floats, k: int, only: Filter) -> list[Hit]:
    """An upload's score is the mean, over the query's windows, of the cosine to its own nearest window."""
    sound = Index.open(db, files, encoder_id, SOUND)
    hits = []
    owners = _candidates(db, files, encoder_id, sound, query, k, only)
    for content in contents.by_ids(db, owners).values():
        score, first, last = _compare(query, windows_of(sound, content))
        spans = tile_spans(content.timeline).round(3).tolist()
        hits += [Hit(each.id, each.source, score, spans[first][0], spans[last][1]) for each in owners[content.id]]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))[:k]


class Sieve:
    """Applies a filter to candidates."""

    def __init__(self, db: Connection, files: Files, only: Filter) -> None:
        self._db, self._files, self._only = db, files, only
        self.conditions = [uploads.having(db, *pair) for pair in only.columns.items()]  # what the catalogue can answer
        self.conditions += uploads.stored_between(only.since, only.until)
        self._topics = TopicLookup.live(db, files) if only.topic else None

    def owners(self, content_ids: set[int]) -> dict[int, list[Upload]]:
        """The uploads that pass, by content."""
        db, only = self._db, self._only
        found = uploads.by_content(db, content_ids, *self.conditions)
        if tag := only.tag and only.tag.casefold():
            names = {tag} | {old.casefold() for old, new in labels.new_names(db).items() if new.casefold() == tag}
            heard = scores.load(db, self._files, found)
            found = {
                key: found[key] for key, own in heard.items() if any(x.label.casefold() in names for x in own.tags)
            }
        if topic := only.topic and key_of(only.topic):
            voted = self._topics.of_stored(db, self._files, found) if self._topics else {}
            has_it = {key for key, own in voted.items() if topic in [key_of(each.topic) for each in own]}
            named = {each.id for each in clusters.listed(db) if key_of(each.name) == topic}
            has_it |= {key for key, cluster_id in clusters.of_contents(db, found).items() if cluster_id in named}
            found = {
                key: [x for x in own if key in has_it or topic in map(key_of, names_in(x.topic))]
                for key, own in found.items()
            }
        return {key: kept for key, own in found.items() if (kept := [x for x in own if x.id != only.leave_out])}


def _candidates(
    db: Connection, files: Files, encoder_id: str, sound: Index, query: Floats, k: int, only: Filter
) -> dict[int, list[Upload]]:
    """Windows find a short match within a long upload; whole uploads make sure that there are enough candidates."""
    whole, sieve = Index.open(db, files, encoder_id, UPLOAD), Sieve(db, files, only)
    allowed = uploads.content_ids(db, SELECTIVE + 1, *sieve.conditions) if sieve.conditions else None
    among = None if allowed is None or len(allowed) > SELECTIVE else np.array(allowed, np.int64) << WINDOW_BITS
    ids = sound.search(_spread(query, PROBES), NEAREST_WINDOWS)[1].ravel()
    owners: dict[int, list[Upload]] = {}
    seen: set[int] = set()
    enough = wanted = 2 * k + 32
    while True:
        ids = np.concatenate([ids, whole.search(pool_upload(query)[None], wanted, among)[1].ravel()])
        new = set(content_ids(ids[ids >= 0]).tolist()) - seen
        seen |= new
        owners |= sieve.owners(new)
        if len(owners) >= enough // 2 or wanted >= len(whole if among is None else among):
            return owners
        wanted *= 4


def _compare(query: Floats, windows: Floats) -> tuple[float, int, int]:
    """The score, and the first and last of the run of windows, as long as the query, that is most like it."""
    cosines = _spread(query, COMPARED) @ windows.T
    length = min(len(query), len(windows))
    first = int(sliding_window_view(cosines.max(axis=0), length).sum(axis=1).argmax())
    return round(float(cosines.max(axis=1).mean()), 4), first, first + length - 1


def _spread(windows: Floats, most: int) -> Floats:
    return windows[np.linspace(0, len(windows) - 1, min(most, len(windows))).round().astype(int)]
