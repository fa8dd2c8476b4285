"""Running counts of the uploads that have content, kept by each writer so that no reader counts the archive."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Literal

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from earmark.store.database import in_batches
from earmark.store.schema import cluster_members as members
from earmark.store.schema import contents, outputs, tallies, uploads

Kind = Literal[
    "status",  # by the content's status
    "without_audio",  # the same, of those that have no stored audio
    "topic",  # by the cell that gave it
    "cluster",  # by its id, or "" for those that fit none
    "output",  # by the model that made it
    "output_with_class",
    "output_without_audio",
]
Key = tuple[Kind, str]

_LACKS_AUDIO = contents.c.audio_file.is_(None)
_TRAITS = contents.c.status, _LACKS_AUDIO, uploads.c.topic, members.c.content_id.is_not(None), members.c.cluster_id
_BY_TRAITS = select(*_TRAITS, func.count()).select_from(uploads.join(contents).outerjoin(members)).group_by(*_TRAITS)
_OUTPUT = outputs.c.model_id, outputs.c.has_class, _LACKS_AUDIO
_BY_OUTPUT = select(*_OUTPUT, func.count()).select_from(uploads.join(contents).join(outputs)).group_by(*_OUTPUT)
_COUNTING = {  # built once, as a server runs them eight times for each upload
    column: [query.where(uploads.c[column].in_(bindparam("keys"))) for query in (_BY_TRAITS, _BY_OUTPUT)]
    for column in ("id", "content_id")
}
_IS_KEY = (tallies.c.kind == bindparam("of_kind")) & (tallies.c.name == bindparam("of_name"))
_INCREASE = update(tallies).where(_IS_KEY).values(uploads=tallies.c.uploads + bindparam("by"))


def of_kind(db: Connection, kind: Kind) -> Counter[str]:
    query = select(tallies.c.name, tallies.c.uploads).where(tallies.c.kind == kind)
    return Counter(dict(db.execute(query).all()))


def of_uploads(db: Connection, upload_ids: Collection[str]) -> AbstractContextManager[None]:
    """Around a change to those uploads."""
    return _following(db, "id", upload_ids)


def of_contents(db: Connection, content_ids: Collection[int]) -> AbstractContextManager[None]:
    """Around a change to those contents' audio, outputs or clusters."""
    return _following(db, "content_id", content_ids)


def add(db: Connection, counts: Mapping[Key, int]) -> None:
    for (kind, name), count in counts.items():
        if count and not db.execute(_INCREASE, {"of_kind": kind, "of_name": name, "by": count}).rowcount:
            db.execute(insert(tallies), {"kind": kind, "name": name, "uploads": count})
        elif count < 0:  # a topic's name goes with its last upload
            db.execute(delete(tallies).where(_IS_KEY, tallies.c.uploads == 0), {"of_kind": kind, "of_name": name})


def forget_model(db: Connection, model_id: str) -> None:
    db.execute(delete(tallies).where(tallies.c.kind.startswith("output"), tallies.c.name == model_id))


def counted(db: Connection, column: str, keys: list[object]) -> Counter[Key]:
    """From the rows of the uploads that have one of the keys in that column."""
    counts, (by_traits, by_output) = Counter[Key](), _COUNTING[column]
    for status, lacks_audio, topic, is_placed, cluster_id, count in db.execute(by_traits, {"keys": keys}):
        counts["status", status] += count
        counts["without_audio", status] += count * lacks_audio
        counts["topic", topic] += count * (topic is not None)
        counts["cluster", str(cluster_id or "")] += count * is_placed
    for model_id, has_class, lacks_audio, count in db.execute(by_output, {"keys": keys}):
        counts["output", model_id] += count
        counts["output_with_class", model_id] += count * bool(has_class)
        counts["output_without_audio", model_id] += count * lacks_audio
    return +counts


@contextmanager
def _following(db: Connection, column: str, keys: Collection[object]) -> Iterator[None]:
    growth = Counter[Key]()
    for some in in_batches(keys):
        growth.subtract(counted(db, column, some))
    yield
    for some in in_batches(keys):
        growth.update(counted(db, column, some))
    add(db, growth)
