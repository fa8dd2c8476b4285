"""Similar uploads: the index proposes candidates, and their exact windows rank them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sqlalchemy import Connection

from earmark.errors import UsageError
from earmark.ingest.samples import Floats
from earmark.records import Hit
from earmark.serving.encoder import pool_upload
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, UPLOAD, WINDOW_BITS, Index, content_ids, vector_ids
from earmark.serving.recogniser import Recogniser
from earmark.serving.sampling import evenly
from earmark.serving.topics.lookup import TopicLookup
from earmark.serving.vectors import windows_of
from earmark.store import clusters, contents, given_topics, labels, models, outputs, scores, uploads
from earmark.store.files import Files
from earmark.store.given_topics import key_of, names_in
from earmark.store.uploads import Upload

PROBES = 16  # windows of the query that are looked up in the index
COMPARED = 256  # windows of the query that are compared with each candidate
NEAREST_WINDOWS = 64  # for each probe
SELECTIVE = 10_000  # contents; where a filter leaves no more, the index is searched among those alone
SIFTED = 2000  # contents, beyond those wanted, that one ranking offers to a filter; each may cost a file's reading
TAG_LEADS = 20_000  # windows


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
        self._tags, self._topic, self._clusters = set[str](), key_of(only.topic or ""), set[int]()
        if tag := only.tag and only.tag.casefold():
            self._tags = {tag} | {old.casefold() for old, new in labels.new_names(db).items() if new.casefold() == tag}
        if self._topic:
            self._clusters = {each.id for each in clusters.listed(db) if key_of(each.name) == self._topic}

    def owners(self, content_ids: set[int]) -> dict[int, list[Upload]]:
        """The uploads that pass, by content."""
        db, only = self._db, self._only
        found = uploads.by_content(db, content_ids, *self.conditions)
        if names := self._tags:
            heard = scores.load(db, self._files, found)
            found = {
                key: found[key] for key, own in heard.items() if any(x.label.casefold() in names for x in own.tags)
            }
        if topic := self._topic:
            voted = self._topics.of_stored(db, self._files, found) if self._topics else {}
            has_it = {key for key, own in voted.items() if topic in [key_of(each.topic) for each in own]}
            has_it |= {key for key, own in clusters.of_contents(db, found).items() if own in self._clusters}
            found = {
                key: [x for x in own if key in has_it or topic in map(key_of, names_in(x.topic))]
                for key, own in found.items()
            }
        return {key: kept for key, own in found.items() if (kept := [x for x in own if x.id != only.leave_out])}

    def shortlists(self) -> Iterator[set[int]]:
        """Sets of contents that are likely to pass, for when too few of the query's nearest have."""
        allowed = set(uploads.content_ids(self._db, None, *self.conditions)) if self.conditions else None
        if allowed is not None:
            yield allowed
        for leads in (self._tag_leads, self._topic_leads):
            if found := leads():
                yield found if allowed is None else found & allowed

    def _tag_leads(self) -> set[int]:
        """An upload has a tag only if a window of it passes the threshold, and the SVM is linear."""
        if not self._tags or not (model := models.in_role(self._db, "recogniser")):
            return set()
        recogniser, found = Recogniser.load(self._files, model), set[int]()
        sound, svm = Index.open(self._db, self._files, model.parent_id or "", SOUND), recogniser.svm
        for column in np.flatnonzero([name.casefold() in self._tags for name in recogniser.classes]):
            [products], [ids] = sound.search(svm.weights.T[[column]], TAG_LEADS)
            logits = recogniser.calibration.logits(products[:, None] + svm.biases[column])[:, column]
            found.update(content_ids(ids[logits >= recogniser.calibration.thresholds[column]]).tolist())
        return found

    def _topic_leads(self) -> set[int]:
        """Those that were given it, are in its cluster or vote for it, and their neighbours, which may be voted in."""
        if not self._topic or not (encoder := models.in_role(db := self._db, "encoder")):
            return set()
        given = given_topics.listed(db, with_none=True).get(self._topic)
        found = set(given_topics.latest(db, given, SELECTIVE) if given else ())
        found.update(key for cluster_id in self._clusters for key in clusters.typical(db, cluster_id, SELECTIVE))
        found.update(self._topics.voters_for(self._topic) if self._topics else ())
        if not (seeds := sorted(outputs.contents_of(db, encoder.id, among=found))):
            return found
        whole = Index.open(db, self._files, encoder.id, UPLOAD)
        probes = np.concatenate([whole.fetch(vector_ids(seeds[row])) for row in evenly(len(seeds), PROBES)])
        ids = whole.search(probes, NEAREST_WINDOWS)[1]
        return found | set(content_ids(ids[ids >= 0]).tolist())


def widening(k: int) -> Iterator[int]:
    """How many candidates to take from a ranking at each attempt to find `k` that pass a filter."""
    wanted, most = 2 * k + 32, 2 * k + 32 + SIFTED
    while wanted < most:
        yield wanted
        wanted *= 4
    yield most


def _candidates(
    db: Connection, files: Files, encoder_id: str, sound: Index, query: Floats, k: int, only: Filter
) -> dict[int, list[Upload]]:
    """Windows find a short match within a long upload; whole uploads make sure that there are enough candidates."""
    whole, sieve = Index.open(db, files, encoder_id, UPLOAD), Sieve(db, files, only)
    few = set(uploads.content_ids(db, SELECTIVE + 1, *sieve.conditions)) if sieve.conditions else None
    ids = sound.search(_spread(query, PROBES), NEAREST_WINDOWS)[1].ravel()
    owners: dict[int, list[Upload]] = {}
    seen: set[int] = set()
    for rank, allowed in enumerate(chain([few if len(few or ()) <= SELECTIVE else None], sieve.shortlists())):
        among = None if allowed is None else np.fromiter(allowed, np.int64) << WINDOW_BITS
        for wanted in widening(k):
            ids = np.concatenate([ids, whole.search(pool_upload(query)[None], wanted, among)[1].ravel()])
            new = set(content_ids(ids[ids >= 0]).tolist()) - seen
            seen |= new
            owners |= sieve.owners(new)
            has_run_out = wanted >= len(whole if among is None else among)
            if len(owners) >= k + 16 or (has_run_out and not rank):  # the first ranking has all that can pass
                return owners
            if has_run_out:
                break
    return owners


def _compare(query: Floats, windows: Floats) -> tuple[float, int, int]:
    """The score, and the first and last of the run of windows, as long as the query, that is most like it."""
    cosines = _spread(query, COMPARED) @ windows.T
    length = min(len(query), len(windows))
    first = int(sliding_window_view(cosines.max(axis=0), length).sum(axis=1).argmax())
    return round(float(cosines.max(axis=1).mean()), 4), first, first + length - 1


def _spread(windows: Floats, most: int) -> Floats:
    return windows[np.linspace(0, len(windows) - 1, min(most, len(windows))).round().astype(int)]
