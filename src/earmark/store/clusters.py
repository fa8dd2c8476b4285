"""Discovered topics, their names and their members."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, delete, exists, insert, select, update

from earmark.store import backlog, given_topics, tallies, transcripts
from earmark.store.database import in_batches
from earmark.store.given_topics import key_of
from earmark.store.schema import cluster_members as members
from earmark.store.schema import clusters, contents, models, runs
from earmark.store.schema import uploads as uploads_table
from earmark.store.schema import words as words_table

IS_PLACED = exists().where(members.c.content_id == contents.c.id)
IS_KEPT = exists().where(
    members.c.content_id == contents.c.id, members.c.cluster_id == clusters.c.id, clusters.c.is_edited
)
_HAS_UPLOAD = exists().where(uploads_table.c.content_id == members.c.content_id)


@dataclass(frozen=True)
class Cluster:
    id: int
    name: str
    former_names: list[str]
    is_edited: bool
    is_adopted: bool


def listed(db: Connection) -> list[Cluster]:
    rows = db.execute(select(clusters).order_by(clusters.c.id))
    return [Cluster(row.id, row.name, row.former_names, row.is_edited, row.is_adopted) for row in rows]


def add(db: Connection) -> int:
    statement = insert(clusters).values(name="", former_names=[], is_edited=False, is_adopted=False)
    cluster_id = db.execute(statement.returning(clusters.c.id)).scalar_one()
    suggest_name(db, cluster_id, "")
    return cluster_id


def suggest_name(db: Connection, cluster_id: int, name: str) -> None:
    """For one that nobody has edited. Its id is added where the name is taken."""
    known = listed(db)
    taken = {key_of(each.name) for each in known if each.id != cluster_id} | set(given_topics.listed(db))
    name = name or placeholder(cluster_id)
    while key_of(name) in taken:
        name = f"{name} ({cluster_id})"
    for cluster in (each for each in known if each.id == cluster_id and not each.is_edited):
        set_name(db, cluster, name)


def placeholder(cluster_id: int) -> str:
    return f"topic {cluster_id}"


def todays_name(db: Connection, name: str) -> str:
    """Of a topic that may since have been renamed or merged."""
    known = listed(db)
    if key_of(name) in {key_of(each.name) for each in known} | set(given_topics.listed(db)):
        return name
    return next((each.name for each in known if key_of(name) in map(key_of, each.former_names)), name)


def forget(db: Connection, content_ids: set[int]) -> None:
    """Before their purge. A cluster that nobody has edited goes with its last member, and a name with its word."""
    left, speaker = defaultdict(list), words_table.c.content_id
    for content_id, cluster_id in of_contents(db, content_ids).items():
        left[cluster_id].append(content_id)
    for cluster in (each for each in listed(db) if each.id in left and not each.is_edited):
        is_staying = exists().where(members.c.content_id == speaker, members.c.cluster_id == cluster.id, _HAS_UPLOAD)
        words = transcripts.words_of(" ".join([cluster.name, *cluster.former_names]))
        if any(
            any(transcripts.is_said(db, word, speaker.in_(some)) for some in in_batches(left[cluster.id]))
            and not transcripts.is_said(db, word, is_staying)
            for word in words
        ):
            _take_name_away(db, cluster)
        if not typical(db, cluster.id, 1):
            db.execute(delete(clusters).where(clusters.c.id == cluster.id))


def _take_name_away(db: Connection, cluster: Cluster) -> None:
    """Also from the lookups and from the runs' reports."""
    name = placeholder(cluster.id)
    db.execute(update(clusters).where(clusters.c.id == cluster.id).values(name=name, former_names=[]))
    for key, facts in db.execute(select(models.c.id, models.c.facts).where(models.c.kind == "topics")).all():
        choices = [[name if each == cluster.name else each for each in choice] for choice in facts["choices"]]
        db.execute(update(models).where(models.c.id == key).values(facts=facts | {"choices": choices}))
    for key, report in db.execute(select(runs.c.id, runs.c.report)).all():
        if any(each["id"] == cluster.id for each in report.get("topics", ())):
            trends = [each | {"topic": name} if each["id"] == cluster.id else each for each in report["topics"]]
            db.execute(update(runs).where(runs.c.id == key).values(report=report | {"topics": trends}))


def start_again(db: Connection, keep: Iterable[int]) -> None:
    """Empties all clusters that nobody has edited, and removes those of them that are not to be kept."""
    edited = select(clusters.c.id).where(clusters.c.is_edited)
    db.execute(delete(members).where(members.c.cluster_id.is_(None) | members.c.cluster_id.not_in(edited)))
    db.execute(delete(clusters).where(~clusters.c.is_edited, clusters.c.id.not_in(list(keep))))
    whole = set(db.scalars(edited))
    tallies.add(db, {("cluster", str(key or "")): -size for key, size in sizes(db).items() if key not in whole})
    backlog.start_again(db, "place")


def place(db: Connection, cluster_id: int | None, typicality: dict[int, float]) -> None:
    """By content. Nothing is placed in a cluster that has gone meanwhile."""
    if cluster_id and not db.scalar(select(exists().where(clusters.c.id == cluster_id))):
        return
    for some in in_batches(typicality):
        rows = [{"content_id": key, "typicality": typicality[key]} for key in some]
        with tallies.of_contents(db, some):
            db.execute(delete(members).where(members.c.content_id.in_(some)))
            db.execute(insert(members).values(cluster_id=cluster_id), rows)


def typical(db: Connection, cluster_id: int | None, most: int) -> list[int]:
    """Its most typical contents, or with None the latest that fit no cluster."""
    query = select(members.c.content_id).where(members.c.cluster_id == cluster_id, _HAS_UPLOAD)
    return list(db.scalars(query.order_by(members.c.typicality.desc(), members.c.content_id.desc()).limit(most)))


def of_contents(db: Connection, content_ids: Iterable[int]) -> dict[int, int]:
    query = select(members.c.content_id, members.c.cluster_id).where(members.c.cluster_id.is_not(None))
    pages = (db.execute(query.where(members.c.content_id.in_(some))) for some in in_batches(content_ids))
    return {content_id: cluster_id for page in pages for content_id, cluster_id in page}


def sizes(db: Connection) -> dict[int | None, int]:
    """In uploads."""
    return {int(name) if name else None: size for name, size in tallies.of_kind(db, "cluster").items()}


def set_name(db: Connection, cluster: Cluster, name: str) -> None:
    former = [each for each in dict.fromkeys([*cluster.former_names, cluster.name]) if each not in ("", name)]
    db.execute(update(clusters).where(clusters.c.id == cluster.id).values(name=name, former_names=former))
