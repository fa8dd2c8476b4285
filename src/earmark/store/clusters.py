"""Discovered topics, their members, and what people decide about them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from earmark.errors import ConflictError, NotFoundError, UsageError
from earmark.store import given_topics, transcripts
from earmark.store.database import in_batches
from earmark.store.given_topics import key_of, tidy
from earmark.store.labels import NO_CLASS
from earmark.store.schema import cluster_members as members
from earmark.store.schema import clusters, contents, models, runs
from earmark.store.schema import uploads as uploads_table

LONGEST_NAME = 200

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
        _set_name(db, cluster, name)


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
    left = defaultdict(list)
    for content_id, cluster_id in of_contents(db, content_ids).items():
        left[cluster_id].append(content_id)
    for cluster in (each for each in listed(db) if each.id in left and not each.is_edited):
        staying = select(members.c.content_id).where(members.c.cluster_id == cluster.id, _HAS_UPLOAD)
        words = transcripts.words_of(" ".join([cluster.name, *cluster.former_names]))
        if any(
            any(transcripts.is_said(db, word, some) for some in in_batches(left[cluster.id]))
            and not transcripts.is_said(db, word, staying)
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


def place(db: Connection, cluster_id: int | None, typicality: dict[int, float]) -> None:
    """By content. Nothing is placed in a cluster that has gone meanwhile."""
    if cluster_id and not db.scalar(select(exists().where(clusters.c.id == cluster_id))):
        return
    for some in in_batches(typicality):
        db.execute(delete(members).where(members.c.content_id.in_(some)))
        rows = [{"content_id": key, "typicality": typicality[key]} for key in some]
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
    of_content = uploads_table.c.content_id == members.c.content_id
    query = select(members.c.cluster_id, func.count()).join(uploads_table, of_content)
    return dict(db.execute(query.group_by(members.c.cluster_id)).all())


def find(db: Connection, name: str) -> Cluster:
    """By id, or else by name."""
    wanted, known = key_of(name), listed(db)
    for cluster in [x for x in known if str(x.id) == wanted] + [x for x in known if key_of(x.name) == wanted]:
        return cluster
    if wanted in given_topics.listed(db):
        raise ConflictError(
            f'"{name}" was given to uploads, not discovered. Change it in the list that gave it, or to "{NO_CLASS}".'
        )
    raise NotFoundError(f'No discovered topic has the id or name "{name}". `earmark topics list` shows them.')


def rename(db: Connection, cluster: Cluster, name: str) -> None:
    """Under the name of a given topic, an adopted cluster adds its votes to that topic's."""
    name = tidy(name)
    is_plain = name.isprintable() and "|" not in name and not name.isdecimal() and key_of(name) != NO_CLASS
    if not (0 < len(name) <= LONGEST_NAME and is_plain):
        raise UsageError(f'A name has 1 to {LONGEST_NAME} printable signs, no "|", and is no number or "{NO_CLASS}".')
    for other in listed(db):
        if other.id != cluster.id and key_of(other.name) == key_of(name):
            raise ConflictError(f'Topic {other.id} is already called "{other.name}". Merge the two, or choose another.')
    given = given_topics.listed(db).get(key_of(name))
    _set_name(db, cluster, given.name if given else name)
    _edit(db, clusters.c.id == cluster.id)


def adopt(db: Connection, cluster: Cluster) -> None:
    _edit(db, clusters.c.id == cluster.id, is_adopted=True)


def merge(db: Connection, others: list[Cluster], into: Cluster) -> None:
    if not (ids := [each.id for each in others if each.id != into.id]):
        raise UsageError("Name at least one other topic to merge into it.")
    db.execute(update(members).where(members.c.cluster_id.in_(ids)).values(cluster_id=into.id))
    db.execute(delete(clusters).where(clusters.c.id.in_(ids)))
    names = into.former_names + [x for each in others if each.id in ids for x in (each.name, *each.former_names)]
    _edit(db, clusters.c.id == into.id, is_adopted=any(x.is_adopted for x in [into, *others]), former_names=names)


def release(db: Connection, cluster: Cluster) -> None:
    db.execute(update(clusters).where(clusters.c.id == cluster.id).values(is_edited=False, is_adopted=False))
    if key_of(cluster.name) in given_topics.listed(db):
        suggest_name(db, cluster.id, "")


def _set_name(db: Connection, cluster: Cluster, name: str) -> None:
    former = [each for each in dict.fromkeys([*cluster.former_names, cluster.name]) if each not in ("", name)]
    db.execute(update(clusters).where(clusters.c.id == cluster.id).values(name=name, former_names=former))


def _edit(db: Connection, which: ColumnElement[bool], **values: object) -> None:
    db.execute(update(clusters).where(which).values(is_edited=True, **values))
