"""Model versions. Each is a few immutable files, and its id is their hash."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Literal

from sqlalchemy import Connection, delete, insert, select, update

from earmark.errors import EarmarkError
from earmark.records.stored import Kind, Model
from earmark.store import labels, outputs, schema, tallies
from earmark.store.database import in_batches
from earmark.store.files import Files
from earmark.store.leftovers import retire
from earmark.store.schema import models, roles, trained_on

TAUGHT_PART = "labels.json"  # of a teacher: the classes of each content, as they were when it was trained
FINGERPRINT = "fingerprint-1"  # the row under which fingerprints are kept; it has no files

Role = Literal[
    "teacher",
    "encoder",
    "recogniser",
    "next_encoder",  # goes live once it has passed the gate and every upload is embedded
    "backfilled",  # an encoder that is about to go live, with which a server embeds new uploads too
    "last_fitted",  # the newest recogniser, live or not
    "pinned",  # the recogniser that a rollback chose
    "transcriber",
    "sentences",
    "topics",  # the lookup that gives records their topics
    "clusters",  # the one that places new uploads in discovered topics
]


def write(files: Files, kind: Kind, parts: dict[str, bytes], facts: dict[str, Any], parent_id: str | None) -> Model:
    """Writes a model's files. It exists once `add` has committed it."""
    digest = hashlib.sha256(json.dumps([facts, parent_id], sort_keys=True).encode())
    for _, data in sorted(parts.items()):
        digest.update(data)
    model_id = f"{kind}-{digest.hexdigest()[:12]}"
    names = {part: files.write(files.new_name("models", f"-{part}"), data) for part, data in parts.items()}
    return Model(model_id, kind, parent_id, names, facts)


def add(db: Connection, model: Model, content_ids: Iterable[int] = ()) -> None:
    """Records a model, with the contents that it was trained on."""
    if not db.scalar(select(models.c.id).where(models.c.id == model.id)):
        db.execute(insert(models), vars(model))
        if rows := [{"content_id": content_id} for content_id in set(content_ids)]:
            db.execute(insert(trained_on).values(model_id=model.id), rows)


def drop(db: Connection, model: Model) -> None:
    """With its outputs and its index."""
    outputs.drop(db, schema.outputs.c.model_id == model.id)
    tallies.forget_model(db, model.id)
    of_index = delete(schema.segments).where(schema.segments.c.encoder_id == model.id).returning(schema.segments.c.file)
    retire(db, [*db.scalars(of_index), *model.files.values()])
    db.execute(delete(schema.decisions).where(schema.decisions.c.model_id == model.id))
    db.execute(delete(models).where(models.c.id == model.id))


def supersede(db: Connection, role: Role, model_id: str | None) -> None:
    """The one that had the role is dropped, unless it has another."""
    before = in_role(db, role)
    assign(db, role, model_id)
    if before and not db.scalar(select(roles.c.role).where(roles.c.model_id == before.id).limit(1)):
        drop(db, before)


def with_fact(db: Connection, kind: Kind, name: str, value: object) -> Model | None:
    found = (_model(row) for row in db.execute(select(models).where(models.c.kind == kind)).all())
    return next((model for model in found if model.facts[name] == value), None)


def assign(db: Connection, role: Role, model_id: str | None) -> None:
    db.execute(delete(roles).where(roles.c.role == role))
    if model_id:
        db.execute(insert(roles).values(role=role, model_id=model_id))


def in_role(db: Connection, role: Role) -> Model | None:
    row = db.execute(select(models).join(roles).where(roles.c.role == role)).first()
    return _model(row) if row else None


def all_roles(db: Connection) -> dict[str, str]:
    return dict(db.execute(select(roles)).all())


def live_classes(db: Connection) -> set[str]:
    """Those of the live recogniser, under today's names."""
    model, new_name = in_role(db, "recogniser"), labels.new_names(db)
    return {new_name.get(name, name) for name in model.facts["classes"]} if model else set()


def by_id(db: Connection, model_id: str | None) -> Model:
    if (row := db.execute(select(models).where(models.c.id == model_id)).first()) is None:
        raise EarmarkError(f'There is no model "{model_id}". `earmark models` lists them.')
    return _model(row)


def ids_of_kind(db: Connection, kind: Kind) -> list[str]:
    return list(db.scalars(select(models.c.id).where(models.c.kind == kind)))


def children(db: Connection, model_id: str) -> list[str]:
    return list(db.scalars(select(models.c.id).where(models.c.parent_id == model_id)))


def training_contents(db: Connection, model_id: str | None) -> set[int]:
    return set(db.scalars(select(trained_on.c.content_id).where(trained_on.c.model_id == model_id)))


def trained_with(db: Connection, content_ids: Iterable[int]) -> list[Model]:
    """With the models that stand on those."""
    query = select(trained_on.c.model_id).distinct()
    ids = {x for some in in_batches(content_ids) for x in db.scalars(query.where(trained_on.c.content_id.in_(some)))}
    for _ in ("their students", "and those students' recognisers"):
        ids |= {child for model_id in ids for child in children(db, model_id)}
    return [by_id(db, model_id) for model_id in sorted(ids)]


def forget_taught(db: Connection, files: Files, content_ids: set[int]) -> None:
    """Blanks those contents' classes in what the teachers were taught. They still count as labels that have gone."""
    for teacher in (by_id(db, model_id) for model_id in ids_of_kind(db, "teacher")):
        stored = json.loads(teacher.read(files, TAUGHT_PART))
        if gone := {key: list[str]() for key in stored if int(key) in content_ids}:
            name = files.write(files.new_name("models", f"-{TAUGHT_PART}"), json.dumps(stored | gone).encode())
            db.execute(
                update(models).where(models.c.id == teacher.id).values(files=teacher.files | {TAUGHT_PART: name})
            )
            retire(db, [teacher.files[TAUGHT_PART]])


def taught(db: Connection, files: Files, teacher: Model) -> dict[int, set[str]]:
    """The classes of each content when the teacher was trained, under today's names."""
    new_name = labels.new_names(db)
    stored = json.loads(teacher.read(files, TAUGHT_PART))
    return {int(key): {new_name.get(name, name) for name in names} for key, names in stored.items()}


def _model(row: Any) -> Model:
    return Model(row.id, row.kind, row.parent_id, row.files, row.facts)
