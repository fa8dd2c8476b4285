"""The topic lookup: the nearest voters in the index give each part of an upload its topic."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.records import Neighbour, Stretch, Topic, VotedTopic
from earmark.serving.index import TOPIC, Ids, Index, content_ids, vector_ids
from earmark.serving.recogniser import Svm
from earmark.serving.topics.description import VIEWS, Damper, Describer, Parts, Reader, centred, joined
from earmark.store import models, transcripts, uploads
from earmark.store.files import Files
from earmark.store.given_topics import key_of
from earmark.store.models import Model, Role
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
        self._index = Index.open(db, files, model.id, TOPIC).loaded()
        is_stating = (self._ballots.editions > 0) & np.isin(self._ballots.ids, self._index.ids())
        self._is_stated = np.isin(np.arange(len(facts["choices"])), self._ballots.choices[0, is_stating, 0])  # still
        self._uploads: dict[int, list[uploads.Upload]] | None = None

    @classmethod
    def live(cls, db: Connection, files: Files, with_neighbours: bool = False) -> "TopicLookup | None":
        if (model := live_model(db, "topics")) is None:
            return None
        lookup = cls(db, files, model)
        lookup._uploads = uploads.by_content(db, lookup._edition) if with_neighbours else None
        return lookup

    def vectors(self, parts: Parts) -> Floats:
        return joined(centred(parts.views, self._centres), (self.model.facts["worth"][view] for view in VIEWS))

    def of_stored(
        self, db: Connection, files: Files, ids: Iterable[int], said: Transcripts | None = None
    ) -> dict[int, list[Topic]]:
        """Of those that are indexed. Their transcripts are read unless they are at hand."""
        ids = list(ids)
        said = transcripts.load(db, files, ids) if said is None else said
        return {key: self.vote(parts, key) for key, parts in Reader(db, files, self.describer).parts(ids, said)}

    def vote(self, parts: Parts, own_content_id: int | None = None) -> list[Topic]:
        """Best first; none where the voters are far or disagree. A file that is a stored upload counts as that."""
        if not len(self._index):
            return []
        cosines, ids = self._index.search(self.vectors(parts), VOTERS + MOST_PARTS)
        if own_content_id is None and cosines.max() >= SAME_COSINE:
            own_content_id = int(content_ids(ids).flat[cosines.argmax()])
        is_other = (ids >= 0) & (content_ids(ids) != own_content_id)
        cosines = np.where(is_other & (is_other.cumsum(axis=1) <= VOTERS), cosines, -np.inf)
        is_near = cosines.max(axis=1, keepdims=True) >= self._ballots.least_cosine
        weights = np.exp(cosines / TEMPERATURE)
        weights *= is_near / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)

        voters = self._edition.get(own_content_id or 0, 0), np.searchsorted(self._ballots.ids, ids)
        choices, shares = self._ballots.choices[voters], self._ballots.shares[voters]
        votes = np.zeros((len(ids), len(self.model.facts["choices"])))
        np.add.at(votes, (np.arange(len(ids))[:, None, None], choices), weights[..., None] * shares)
        votes *= self._is_stated

        topics, spans = [], parts.spans.round(3).tolist()
        steadied = _steadied(votes)
        member_of = self._cluster_of(own_content_id) if len(votes) == 1 else None
        winners = _winners(steadied) if member_of is None else np.array([member_of])
        for name, (score, runs) in _decided(votes, steadied, winners, self.model.facts["choices"]).items():
            stretches = [Stretch(spans[first][0], spans[last][1], round(own, 4)) for first, last, own in runs]
            topics.append(Topic(name, round(score, 4), stretches))
            if self._uploads is not None:
                has_it = np.array([name in choice for choice in self.model.facts["choices"]])
                is_for = has_it[choices[..., 0]] & (weights * shares[..., 0] > 0)
                topics[-1] = VotedTopic(**vars(topics[-1]), neighbours=self._named(ids[is_for], cosines[is_for]))
        return sorted(topics, key=lambda each: (-each.score, each.topic))

    def voters_for(self, key: str) -> set[int]:
        """The contents whose first choice has that topic."""
        has_it = np.array([key in map(key_of, choice) for choice in self.model.facts["choices"]], bool)
        is_for = has_it[self._ballots.choices[0, :, 0]] & (self._ballots.shares[0, :, 0] >= LEAST_SHARE)
        return set(content_ids(self._ballots.ids[is_for]).tolist())

    def _cluster_of(self, content_id: int | None) -> int | None:
        """Clustering has seen more than a vote does, so a short upload that it placed stays where it is."""
        if self.model.facts["kind"] != "discovered" or not content_id or not self._edition.get(content_id):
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


def _steadied(votes: NDArray) -> NDArray:
    around = np.pad(votes, ((1, 1), (0, 0)), "edge")
    return (votes + CONTEXT * (around[:-2] + around[2:])) / (1 + 2 * CONTEXT)


def _winners(votes: NDArray) -> NDArray:
    """For each part; -1 where there is no clear one."""
    second, first = np.sort(np.pad(votes, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    return np.where((first >= LEAST_SHARE) & (first - second >= LEAST_LEAD), votes.argmax(axis=1), -1)


def _decided(
    votes: NDArray, steadied: NDArray, winners: NDArray, choices: list[list[str]]
) -> dict[str, tuple[float, list[tuple[int, int, float]]]]:
    """Each topic's share of the whole vote, and the first part, last part and share of each run that it won."""
    overall = votes.mean(axis=0)
    runs = defaultdict(list)
    for run in np.split(np.arange(len(votes)), np.flatnonzero(np.diff(winners)) + 1):
        winner = winners[run[0]]
        if winner >= 0 and (len(run) >= LEAST_RUN or winner == overall.argmax() or len(votes) <= LEAST_RUN):
            for name in choices[winner]:
                runs[name].append((int(run[0]), int(run[-1]), float(steadied[run, winner].mean())))
    return {name: (float(overall[[name in choice for choice in choices]].sum()), own) for name, own in runs.items()}
