"""Finds clusters in the archive, and from then on places each night's uploads in them or in new ones."""

from collections import Counter, defaultdict

import numpy as np
from sqlalchemy import Connection

from earmark.errors import ConflictError, UsageError
from earmark.ingest.samples import Floats
from earmark.jobs.batches import pages
from earmark.jobs.job import Job
from earmark.jobs.topics import refit
from earmark.records.topics import TopicTrend
from earmark.serving.encoder import unit
from earmark.serving.sampling import evenly
from earmark.serving.tagging import live_encoder
from earmark.serving.topics.description import Describer
from earmark.serving.topics.electorate import awaiting_words
from earmark.serving.topics.lookup import MOST_PARTS, TopicLookup
from earmark.store import clusters, contents
from earmark.store.database import in_batches

MOST_CLUSTERS = 200
CLUSTERED = 3000  # uploads; the others join by a vote
NIGHTLY = 800  # each of the old, the new and those that fit no cluster
PAGE = 1000
LEAST_NEWS = 8  # recordings in a cluster that is new, or above the usual in one that grows
NEW_BELOW = 0.25  # of the share that old members have in the whole sample
CHANCE = 1e-3
GROWTH = 1.5  # of a cluster's share of the archive, in its share of what is new
GROWTH_DEVIATIONS = 3


def discover(job: Job, count: int | None) -> None:
    """A cluster that carries an earlier one on keeps its id and name. Those that a person has edited stay whole."""
    from earmark.serving.topics.clustering import cluster, successors  # scikit-learn is slow to import

    if count is not None and not 1 <= count <= MOST_CLUSTERS:
        raise UsageError(f"The count of topics is from 1 to {MOST_CLUSTERS}; got {count}.")
    with job.timed("topics"):
        if edited := job.home.query(lambda db: sum(each.is_edited for each in clusters.listed(db))):
            _place(job, job.home.query(lambda db: _unplaced(job, db)))
        with job.home.reading() as db:
            ids = contents.sample(db, live_encoder(db).id, CLUSTERED, ~clusters.IS_KEPT)
            before: dict[int, set[int]] = defaultdict(set)
            for key, cluster_id in clusters.of_contents(db, ids).items():
                before[cluster_id].add(key)
            if awaiting_words(db, job.home, ids):
                raise ConflictError("Some uploads have yet to be transcribed. Run `earmark index` first.")
            _require_room(count, edited, len(ids))
            vectors = _vectors(job, db, ids)
        found = cluster(vectors, count and count - edited) if ids else []
        known = successors(before, [{ids[row] for row in rows} for rows in found])
        with job.home.writing() as db:
            if sum(each.is_edited for each in clusters.listed(db)) != edited:
                raise ConflictError("A topic was edited meanwhile, so nothing was changed. Discover again.")
            clusters.start_again(db, known.values())
            for number, rows in enumerate(found):
                _found(db, known.get(number) or clusters.add(db), [ids[row] for row in rows], vectors[rows])
        _name(job, also_outdated=True)
        _place(job, job.home.query(lambda db: _unplaced(job, db)))
        refit(job)


def follow(job: Job) -> None:
    """Nothing is done until topics have been discovered once. No old member is moved."""
    with job.home.reading() as db:
        if not clusters.listed(db) or not (new := _unplaced(job, db)):
            return
        before = clusters.sizes(db)
    founded = _found_new(job, new)
    _name(job)
    _place(job, job.home.query(lambda db: _unplaced(job, db)))
    refit(job)
    with job.home.reading() as db:
        sizes, added = clusters.sizes(db), Counter(clusters.of_contents(db, new).values())
        for each in clusters.listed(db):
            usual = len(new) * before.get(each.id, 0) / max(1, sum(before.values()))
            least = max(GROWTH * usual, usual + max(LEAST_NEWS, GROWTH_DEVIATIONS * usual**0.5))
            if each.id in founded or added[each.id] >= least:
                trend = TopicTrend(each.id, each.name, sizes.get(each.id, 0), added[each.id], each.id in founded)
                job.report.topics.append(trend)


def _require_room(count: int | None, edited: int, uploads: int) -> None:
    if count is not None and count <= edited:
        raise UsageError(f"The count includes the {edited} topics that were edited, so give more than that.")
    if not (uploads or edited) or (count or 0) - edited > uploads:
        raise ConflictError(f"There are only {uploads} recordings to find topics among.")


def _unplaced(job: Job, db: Connection) -> list[int]:
    encoder_id = live_encoder(db).id
    ids = job.backlog(db, "place", encoder_id, contents.has_output([encoder_id]), ~clusters.IS_PLACED)
    waiting = {key for some in in_batches(ids) for key in awaiting_words(db, job.home, some)}
    return [key for key in ids if key not in waiting]


def _vectors(job: Job, db: Connection, ids: list[int]) -> Floats:
    from earmark.serving.topics.clustering import upload_vectors

    parts = Describer.live(db, job.home).stored(db, job.home.files, ids, MOST_PARTS)
    return upload_vectors(list(parts.values())) if ids else np.empty((0, 0), np.float32)


def _found(db: Connection, cluster_id: int, ids: list[int], vectors: Floats) -> int:
    typicality = (vectors @ unit(vectors.sum(axis=0))).clip(1e-6)
    clusters.place(db, cluster_id, dict(zip(ids, typicality.tolist(), strict=True)))
    return cluster_id


def _found_new(job: Job, new: list[int]) -> set[int]:
    """Old members and strangers are clustered together. A new topic is a cluster that old members hardly reach."""
    with job.home.reading() as db:
        encoder_id = live_encoder(db).id
        strangers = [new[row] for row in evenly(len(new), NIGHTLY)]
        strangers += contents.ids_among(db, encoder_id, clusters.typical(db, None, NIGHTLY))
        if len(strangers) < LEAST_NEWS:
            return set()
        each = max(LEAST_NEWS, NIGHTLY // len(known := clusters.listed(db)))
        old = contents.ids_among(db, encoder_id, [key for x in known for key in clusters.typical(db, x.id, each)])
        vectors = _vectors(job, db, strangers + old)
    from scipy.stats import binom

    from earmark.serving.topics.clustering import cluster

    found, usual = list[np.ndarray](), len(old) / len(vectors)
    for rows in cluster(vectors, None):
        own = rows[rows < len(strangers)]
        reached = len(rows) - len(own)
        is_apart = reached < NEW_BELOW * usual * len(rows) and binom.cdf(reached, len(rows), usual) < CHANCE
        if len(own) >= LEAST_NEWS and is_apart and len(known) + len(found) < MOST_CLUSTERS:
            found.append(own)
    with job.home.writing() as db:
        return {_found(db, clusters.add(db), [strangers[row] for row in own], vectors[own]) for own in found}


def _name(job: Job, also_outdated: bool = False) -> None:
    if also_outdated or any(each.name == clusters.placeholder(each.id) for each in job.home.query(clusters.listed)):
        from earmark.serving.topics.naming import new_names  # scikit-learn is slow to import

        names = job.home.query(lambda db: new_names(db, job.home.files, also_outdated))
        with job.home.writing() as db:
            for cluster_id, name in names.items():
                clusters.suggest_name(db, cluster_id, name)


def _place(job: Job, ids: list[int]) -> None:
    if not ids or not (model := refit(job, "clusters")):
        return
    with job.home.reading() as db:
        lookup, named = TopicLookup(db, job.home.files, model), {each.name: each.id for each in clusters.listed(db)}
    for page, advance in pages(job, "Placing in topics", ids, PAGE):
        members: dict[int | None, dict[int, float]] = defaultdict(dict)
        with job.home.reading() as db:
            for key, topics in lookup.of_stored(db, job.home.files, (content.id for content in page)).items():
                members[named.get(topics[0].topic) if topics else None][key] = 0.0
        with job.home.writing() as db:
            for cluster_id, own in members.items():
                clusters.place(db, cluster_id, own)
        advance(len(page))
