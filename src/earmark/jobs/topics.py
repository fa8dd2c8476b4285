"""Keeps the topic lookups fitted to today's labels, and applies people's edits of clusters."""

from collections.abc import Callable

from sqlalchemy import Connection

from earmark.errors import HomeBusyError
from earmark.jobs.job import Job, job_in
from earmark.progress import Progress
from earmark.records.stored import Model
from earmark.records.topics import TopicSummary
from earmark.serving import vectors
from earmark.serving.topics.electorate import MOST_CHOICES, electorate
from earmark.serving.topics.overview import summary_of
from earmark.store import cluster_edits, clusters, models
from earmark.store.home import Home
from earmark.store.models import Role


def refit(job: Job, role: Role = "topics") -> Model | None:
    """If anything that it reads has changed."""
    home = job.home
    with home.reading() as db:
        voters, before = electorate(db, home, role), models.in_role(db, role)
        model, embedded = voters and models.with_fact(db, "topics", "digest", voters.digest), None
        if voters and not model:
            from earmark.serving.topics.fitting import fit_lookup  # SciPy is slow to import

            advance = job.progress("Fitting the topic lookup", 1)
            model, embedded = fit_lookup(db, home, voters)
            advance(1)
            if voters.left_out:
                job.note(f"Only the {MOST_CHOICES:,} commonest topics are voted on; {voters.left_out:,} are left out.")
    if model and before and (before.facts["kind"], model.facts["kind"]) == ("discovered", "given"):
        job.note("Topics were given, so a discovered one now votes only if it is adopted or a rule names it.")
    if model != before:
        with home.writing() as db:
            if model and embedded:
                models.add(db, model)
                vectors.commit(db, model, embedded)
            models.supersede(db, role, model.id if model else None)
    return model or None


def edit(home: Home, progress: Progress, change: Callable[[Connection], int]) -> TopicSummary:
    """The change gives its cluster's id. It does not wait for a running job; records then follow at the next."""
    home.require()
    with home.writing() as db:
        cluster = cluster_edits.find(db, str(change(db)))
        summary = summary_of(db, cluster, clusters.sizes(db).get(cluster.id, 0))
    try:
        with job_in(home, "topics", progress) as job:
            refit(job)
    except HomeBusyError:
        pass
    return summary


def renaming(topic: str, name: str) -> Callable[[Connection], int]:
    def change(db: Connection) -> int:
        cluster_edits.rename(db, cluster := cluster_edits.find(db, topic), name)
        return cluster.id

    return change


def adopting(topic: str, name: str | None) -> Callable[[Connection], int]:
    def change(db: Connection) -> int:
        cluster_edits.adopt(db, cluster := cluster_edits.find(db, topic))
        if name is not None:
            cluster_edits.rename(db, cluster, name)
        return cluster.id

    return change


def merging(topics: list[str], into: str) -> Callable[[Connection], int]:
    def change(db: Connection) -> int:
        cluster_edits.merge(
            db, [cluster_edits.find(db, each) for each in topics], cluster := cluster_edits.find(db, into)
        )
        return cluster.id

    return change


def releasing(topic: str) -> Callable[[Connection], int]:
    def change(db: Connection) -> int:
        cluster_edits.release(db, cluster := cluster_edits.find(db, topic))
        return cluster.id

    return change
