"""The topic lookup: the nearest voters in the index give each part of an upload its topic."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.records import Neighbour, Stretch, Topic, VotedTopic
from earmark.records.stored import Model
from earmark.serving.index import TOPIC, Ids, Index, content_ids, vector_ids
from earmark.serving.recogniser import Svm
from earmark.serving.topics.description import VIEWS, Damper, Describer, Parts, centred, joined, stacked
from earmark.store import models, segments, uploads
from earmark.store.database import in_batches
from earmark.store.files import Files
from earmark.store.given_topics import key_of
from earmark.store.models import Role
from earmark.store.transcripts import Transcripts

ARRAYS_PART = "topics.safetensors"
VOTERS = 15
MOST_PARTS = 10  # with which one upload votes
TEMPERATURE = 0.1  # a neighbour whose cosine is lower by this much has 1/e of the vote
SAME_COSINE = 0.99999
LEAST_SHARE = 0.3  # of the vote; that of a voter far from all labels goes to no topic
LEAST_LEAD = 0.02  # over the next topic
CONTEXT = 0.6  # what the vote of the part before and of the part after counts, beside a part's own
LEAST_RUN = 2  # parts; a long upload's further topics must last so long
BATCH = 100  # uploads whose voters are looked up together


@dataclass(frozen=True)
class Ballots:
    """A choice is one topic, or several that were given together.

    Edition 0 comes from all labels. Each further one lacks a fold of them, and is for the uploads of that fold, so
    that an upload's own label cannot come back to it through its neighbours.
    """

    ids: Ids  # of the voters' vectors, ascending
    editions: NDArray  # (voter,): the one for that voter's upload
    choices: NDArray  # (edition, voter, rank)
    shares: Floats  # (edition, voter, rank)
    least_cosine: Floats  # (1,): a part whose nearest voter is further off is like nothing that is known


class TopicLookup:
    def __init__(self, db: Connection, files: Files, model: Model) -> None:
        self.model, facts = model, model.facts
        arrays = safetensors.numpy.load(model.read(files, ARRAYS_PART))
        damper, svm, ballots = ([arrays[field.name] for field in fields(part)] for part in (Damper, Svm, Ballots))
        self.describer = Describer(
            facts["encoder"], Damper(*damper), Svm(*svm), facts["sentences"], len(arrays["words"])
        )
        self._centres = [arrays[view] for view in VIEWS]
        self._ballots = Ballots(*ballots)
        self._edition = dict(zip(content_ids(self._ballots.ids).tolist(), self._ballots.editions, strict=True))
        self._segments = segments.of_space(db, model.id, TOPIC)
        self._index = Index(files, self._segments).loaded()
        self._choices: list[list[str]] = facts["choices"]
        self._stating: dict[str, list[int]] = defaultdict(list)  # the choices that have each topic
        for number, choice in enumerate(self._choices):
            for name in choice:
                self._stating[name].append(number)
        is_stating = (self._ballots.editions > 0) & np.isin(self._ballots.ids, self._index.ids())
        self._is_stated = np.isin(np.arange(len(facts["choices"])), self._ballots.choices[0, is_stating, 0])  # still
        self._uploads: dict[int, list[uploads.Upload]] | None = None

    @classmethod
    def live(cls, db: Connection, files: Files, with_neighbours: bool = False) -> TopicLookup | None:
        if (model := live_model(db, "topics")) is None:
            return None
        lookup = cls(db, files, model)
        lookup._uploads = uploads.by_content(db, lookup._edition) if with_neighbours else None
        return lookup

    def is_live(self, db: Connection) -> bool:
        """A takedown changes a lookup in place: it takes voters away, and may take a word out of a topic's name."""
        return self.model == live_model(db, "topics") and self._segments == segments.of_space(db, self.model.id, TOPIC)

    def of_stored(
        self, db: Connection, files: Files, ids: Iterable[int], said: Transcripts | None = None
    ) -> dict[int, list[Topic]]:
        """Of those that are indexed. Their transcripts are read unless they are at hand."""
        return {key: topics for key, _, topics in self.voted(self.describer.each(db, files, ids, said))}

    def voted(self, described: Iterable[tuple[int, Parts]]) -> Iterator[tuple[int, Parts, list[Topic]]]:
        for batch in in_batches(described, BATCH):
            keys, parts = zip(*batch, strict=True)
            yield from zip(keys, parts, self._votes(parts, keys), strict=True)

    def vote(self, parts: Parts) -> list[Topic]:
        """Best first; none where the voters are far or disagree. A file that is a stored upload counts as that."""
        return self._votes([parts], None)[0]

    def _votes(self, batch: Sequence[Parts], keys: Sequence[int] | None) -> list[list[Topic]]:
        """Arrays have a row for each part of each upload. Without keys, there is one upload."""
        if not len(self._index):
            return [[] for _ in batch]
        vectors = joined(centred(stacked(batch), self._centres), (self.model.facts["worth"][view] for view in VIEWS))
        cosines, ids = self._index.search(vectors, VOTERS + MOST_PARTS)
        keys = keys or [int(content_ids(ids).flat[cosines.argmax()]) if cosines.max() >= SAME_COSINE else 0]
        counts = [len(parts.spans) for parts in batch]
        owners = np.repeat(keys, counts)
        is_other = (ids >= 0) & (content_ids(ids) != owners[:, None])
        cosines = np.where(is_other & (is_other.cumsum(axis=1) <= VOTERS), cosines, -np.inf)
        is_near = cosines.max(axis=1, keepdims=True) >= self._ballots.least_cosine
        weights = np.exp(cosines / TEMPERATURE)
        weights *= is_near / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)

        editions = np.repeat([self._edition.get(key, 0) for key in keys], counts)
        voters = editions[:, None], np.searchsorted(self._ballots.ids, ids)
        choices, shares = self._ballots.choices[voters], weights[..., None] * self._ballots.shares[voters]
        votes = np.zeros((len(ids), len(self._choices)))
        np.add.at(votes, (np.arange(len(ids))[:, None, None], choices), shares)
        votes *= self._is_stated
        steadied = _steadied(votes, owners)
        winners = _winners(steadied)

        found = []
        for key, parts, end in zip(keys, batch, np.cumsum(counts).tolist(), strict=True):
            own = slice(end - len(parts.spans), end)
            if len(parts.spans) == 1 and (member_of := self._cluster_of(key)) is not None:
                winners[own] = member_of
            topics = self._decided(parts.spans, votes[own], steadied[own], winners[own])
            for number, topic in enumerate(topics if self._uploads is not None else ()):
                is_for = np.isin(choices[own, :, 0], self._stating[topic.topic]) & (shares[own, :, 0] > 0)
                topics[number] = VotedTopic(
                    **vars(topic), neighbours=self._named(ids[own][is_for], cosines[own][is_for])
                )
            found.append(topics)
        return found

    def _decided(self, spans: NDArray, votes: NDArray, steadied: NDArray, winners: NDArray) -> list[Topic]:
        """Each topic has its share of the upload's whole vote, and the runs of parts that it won."""
        overall, times, end = votes.mean(axis=0), spans.round(3).tolist(), 0
        stretches = defaultdict(list)
        for winner, run in groupby(winners.tolist()):
            first, end = end, end + len(list(run))
            if winner >= 0 and (end - first >= LEAST_RUN or len(votes) <= LEAST_RUN or winner == overall.argmax()):
                share = round(float(steadied[first:end, winner].mean()), 4)
                for name in self._choices[winner]:
                    stretches[name].append(Stretch(times[first][0], times[end - 1][1], share))
        topics = (Topic(x, round(float(overall[self._stating[x]].sum()), 4), own) for x, own in stretches.items())
        return sorted(topics, key=lambda each: (-each.score, each.topic))

    def voters_for(self, key: str) -> set[int]:
        """The contents whose first choice has that topic."""
        has_it = np.array([key in map(key_of, choice) for choice in self.model.facts["choices"]], bool)
        is_for = has_it[self._ballots.choices[0, :, 0]] & (self._ballots.shares[0, :, 0] >= LEAST_SHARE)
        return set(content_ids(self._ballots.ids[is_for]).tolist())

    def _cluster_of(self, content_id: int) -> int | None:
        """Clustering has seen more than a vote does, so a short upload that it placed stays where it is."""
        if self.model.facts["kind"] != "discovered" or not self._edition.get(content_id):
            return None
        return int(self._ballots.choices[0, np.searchsorted(self._ballots.ids, vector_ids(content_id)[0]), 0])

    def _named(self, ids: Ids, cosines: Floats) -> list[Neighbour]:
        nearest: dict[int, float] = {}
        for row in np.argsort(-cosines, kind="stable"):
            nearest.setdefault(int(content_ids(ids[row])), round(float(cosines[row]), 4))
        known = [(self._uploads[key][0], x) for key, x in nearest.items() if self._uploads and key in self._uploads]
        return [Neighbour(upload.id, upload.source, cosine) for upload, cosine in known[:VOTERS]]


def live_model(db: Connection, role: Role) -> Model | None:
    """None also from when the encoder or the sentence model is replaced until the lookup is fitted again."""
    if (model := models.in_role(db, role)) is None:
        return None
    encoder, sentences = models.in_role(db, "encoder"), models.in_role(db, "sentences")
    reads_them = encoder and model.facts["encoder"] == encoder.id
    return model if reads_them and model.facts["sentences"] in ("", sentences and sentences.id) else None


def saved(describer: Describer, centres: list[Floats], ballots: Ballots) -> dict[str, bytes]:
    arrays = vars(describer.damper) | vars(describer.svm) | vars(ballots) | dict(zip(VIEWS, centres, strict=True))
    return {ARRAYS_PART: safetensors.numpy.save({name: np.ascontiguousarray(x) for name, x in arrays.items()})}


def _steadied(votes: NDArray, owners: NDArray) -> NDArray:
    """By the parts before and after, in the same upload."""
    rows, goes_on = np.arange(len(votes)), owners[1:] == owners[:-1]
    before, after = rows - np.append(False, goes_on), rows + np.append(goes_on, False)
    return (votes + CONTEXT * (votes[before] + votes[after])) / (1 + 2 * CONTEXT)


def _winners(votes: NDArray) -> NDArray:
    """For each part; -1 where there is no clear one."""
    second, first = np.sort(np.pad(votes, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    return np.where((first >= LEAST_SHARE) & (first - second >= LEAST_LEAD), votes.argmax(axis=1), -1)
