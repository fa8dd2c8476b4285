"""The topic lookup: an upload's nearest neighbours in the index vote."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import faiss
import numpy as np
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.records import Neighbour, Topic, TopicSummary, VotedTopic
from earmark.serving.index import UPLOAD, Index, vector_ids
from earmark.store import labels, outputs, uploads
from earmark.store.files import Files

VOTERS = 7
TEMPERATURE = 0.1  # a neighbour whose cosine is lower by this much has 1/e of the vote
LEAST_SHARE = 0.1
EXAMPLES = 5


class TopicLookup:
    """Uploads vote with their `topic` or, if no upload has one, with their labels."""

    def __init__(self, db: Connection, files: Files, encoder_id: str, with_neighbours: bool = False) -> None:
        self.encoder_id = encoder_id
        self._ballot, candidates = _ballots(db)
        index = Index.open(db, files, encoder_id, UPLOAD)
        self._voters = sorted(outputs.contents_of(db, encoder_id, among=candidates))
        self._vectors = np.array([index.fetch(vector_ids(voter))[0] for voter in self._voters])
        self._uploads = uploads.by_content(db, self._voters) if with_neighbours else None

    def vote(self, vector: Floats, own_content_id: int | None = None) -> list[Topic]:
        """Each topic's share of the vote, best first. An upload does not vote for itself."""
        if not self._voters:
            return []
        count = min(VOTERS + 1, len(self._voters))
        [cosines], [rows] = faiss.knn(vector[None], self._vectors, count, faiss.METRIC_INNER_PRODUCT)
        nearest = [(self._voters[row], cosine) for row, cosine in zip(rows, cosines.tolist(), strict=True)]
        nearest = [(voter, cosine) for voter, cosine in nearest if voter != own_content_id][:VOTERS]
        votes = defaultdict(list)
        for voter, cosine in nearest:
            for topic in self._ballot(voter):
                votes[topic].append((voter, cosine))
        topics = [self._topic(topic, _weight(own) / _weight(nearest), own) for topic, own in votes.items()]
        return sorted((each for each in topics if each.score >= LEAST_SHARE), key=lambda x: (-x.score, x.topic))

    def _topic(self, name: str, share: float, votes: list[tuple[int, float]]) -> Topic:
        if self._uploads is None:
            return Topic(name, round(share, 4))
        voters = [(self._uploads[voter][0], round(cosine, 4)) for voter, cosine in votes]
        return VotedTopic(name, round(share, 4), [Neighbour(each.id, each.source, cosine) for each, cosine in voters])


def summaries(db: Connection) -> list[TopicSummary]:
    """The topics that can be voted for, with the uploads that vote for each. Largest first."""
    ballot, voters = _ballots(db)
    members: dict[str, list[str]] = defaultdict(list)
    for content_id, own in sorted(uploads.by_content(db, voters).items()):
        for topic in ballot(content_id):
            members[topic] += [upload.id for upload in own]
    found = [TopicSummary(topic, len(ids), ids[:EXAMPLES]) for topic, ids in members.items()]
    return sorted(found, key=lambda each: (-each.size, each.topic))


def _ballots(db: Connection) -> tuple[Callable[[int], list[str]], Iterable[int]]:
    """What a content votes for, and those that vote."""
    if given := uploads.topics(db):
        return given.__getitem__, given
    stated = labels.load(db)
    return stated.present, stated.statements


def _weight(votes: list[tuple[int, float]]) -> float:
    return sum(math.exp(cosine / TEMPERATURE) for _, cosine in votes)
