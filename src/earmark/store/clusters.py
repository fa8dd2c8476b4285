"""Discovered topics, their members, and what people decide about them."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from earmark.errors import ConflictError, NotFoundError, UsageError
from earmark.store import uploads
from earmark.store.database import in_batches
from earmark.store.schema import cluster_members as members
from earmark.store.schema import clusters, contents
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
    is_edited: bool
    is_adopted: bool


def listed(db: Connection) -> list[Cluster]:
    rows = db.execute(select(clusters).order_by(clusters.c.id))
    return [Cluster(row.id, row.name, row.is_edited, row.is_adopted) for row in rows]


def add(db: Connection) -> int:
    statement = insert(clusters).values(name="", is_edited=False, is_adopted=False).returning(clusters.c.id)
    suggest_name(db, cluster_id := db.execute(statement).scalar_one(), "")
    return cluster_id


def suggest_name(db: Connection, cluster_id: int, name: str) -> None:
    """For one that has none of its own. Its id is added where the name is taken."""
    taken = {each.name.casefold() for each in listed(db) if each.id != cluster_id}
    taken |= {topic.casefold() for topic in uploads.topic_sizes(db)}
    name = name or placeholder(cluster_id)
    while name.casefold() in taken:
        name = f"{name} ({cluster_id})"
    is_unnamed = clusters.c.name.in_(["", placeholder(cluster_id)]) & ~clusters.c.is_edited
    db.execute(update(clusters).where(clusters.c.id == cluster_id, is_unnamed).values(name=name))


def any_unnamed(db: Connection) -> bool:
    return any(each.name == placeholder(each.id) and not each.is_edited for each in listed(db))


def placeholder(cluster_id: int) -> str:
    return f"topic {cluster_id}"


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
    wanted, known = " ".join(name.split()).casefold(), listed(db)
    for cluster in [x for x in known if str(x.id) == wanted] + [x for x in known if x.name.casefold() == wanted]:
        return cluster
    if wanted in map(str.casefold, uploads.topic_sizes(db)):
        raise ConflictError(f'"{name}" was given to uploads, not discovered. Change it in the list that gave it.')
    raise NotFoundError(f'No discovered topic has the id or name "{name}". `earmark topics list` shows them.')


def rename(db: Connection, cluster: Cluster, name: str) -> None:
    """Under the name of a given topic, an adopted cluster adds its votes to that topic's."""
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME or "|" in name or not name.isprintable() or name.isdecimal():
        raise UsageError(f'A topic\'s name has 1 to {LONGEST_NAME} printable characters, no "|", and is no number.')
    for other in listed(db):
        if other.id != cluster.id and other.name.casefold() == name.casefold():
            raise ConflictError(f'Topic {other.id} is already called "{other.name}". Merge the two, or choose another.')
    spelling = {topic.casefold(): topic for topic in uploads.topic_sizes(db)}
    _edit(db, clusters.c.id == cluster.id, name=spelling.get(name.casefold(), name))


def adopt(db: Connection, cluster: Cluster) -> None:
    _edit(db, clusters.c.id == cluster.id, is_adopted=True)


def merge(db: Connection, others: list[Cluster], into: Cluster) -> None:
    if not (ids := [each.id for each in others if each.id != into.id]):
        raise UsageError("Name at least one other topic to merge into it.")
    db.execute(update(members).where(members.c.cluster_id.in_(ids)).values(cluster_id=into.id))
    db.execute(delete(clusters).where(clusters.c.id.in_(ids)))
    _edit(db, clusters.c.id == into.id, is_adopted=any(each.is_adopted for each in [into, *others]))


def release(db: Connection, cluster: Cluster) -> None:
    db.execute(update(clusters).where(clusters.c.id == cluster.id).values(is_edited=False, is_adopted=False))


def _edit(db: Connection, which: ColumnElement[bool], **values: object) -> None:
    db.execute(update(clusters).where(which).values(is_edited=True, **values))
