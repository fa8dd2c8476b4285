"""What people decide about discovered topics."""

from sqlalchemy import ColumnElement, Connection, delete, update

from earmark.errors import ConflictError, NotFoundError, UsageError
from earmark.records.stored import NO_CLASS, tidy
from earmark.store import given_topics, tallies
from earmark.store.clusters import Cluster, listed, set_name, sizes, suggest_name
from earmark.store.given_topics import key_of
from earmark.store.schema import cluster_members as members
from earmark.store.schema import clusters

LONGEST_NAME = 200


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
    set_name(db, cluster, given.name if given else name)
    _edit(db, clusters.c.id == cluster.id)


def adopt(db: Connection, cluster: Cluster) -> None:
    _edit(db, clusters.c.id == cluster.id, is_adopted=True)


def merge(db: Connection, others: list[Cluster], into: Cluster) -> None:
    if not (ids := [each.id for each in others if each.id != into.id]):
        raise UsageError("Name at least one other topic to merge into it.")
    db.execute(update(members).where(members.c.cluster_id.in_(ids)).values(cluster_id=into.id))
    for key in set(ids):
        moved = sizes(db).get(key, 0)
        tallies.add(db, {("cluster", str(key)): -moved, ("cluster", str(into.id)): moved})
    db.execute(delete(clusters).where(clusters.c.id.in_(ids)))
    names = into.former_names + [x for each in others if each.id in ids for x in (each.name, *each.former_names)]
    _edit(db, clusters.c.id == into.id, is_adopted=any(x.is_adopted for x in [into, *others]), former_names=names)


def release(db: Connection, cluster: Cluster) -> None:
    db.execute(update(clusters).where(clusters.c.id == cluster.id).values(is_edited=False, is_adopted=False))
    if key_of(cluster.name) in given_topics.listed(db):
        suggest_name(db, cluster.id, "")


def _edit(db: Connection, which: ColumnElement[bool], **values: object) -> None:
    db.execute(update(clusters).where(which).values(is_edited=True, **values))
