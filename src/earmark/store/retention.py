"""Expires stored audio and old model versions."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, select, update

from earmark.store import backlog, transcripts, versions
from earmark.store.contents import HAS_AUDIO, has_output, uploaded_since
from earmark.store.database import in_batches
from earmark.store.leftovers import retire
from earmark.store.models import by_id, drop
from earmark.store.schema import contents, decisions, holds, in_utc, labels, models, roles, uploads
from earmark.store.schema import outputs as outputs_table

PAGE = 500  # contents


def expire_audio(
    db: Connection, before: datetime, encoder_id: str, speech: bool, among: Iterable[int] | None = None
) -> int:
    """Of contents that are indexed and, with `speech`, transcribed, unless labelled, held or uploaded since then."""
    is_old = HAS_AUDIO, contents.c.created_at < before
    query = select(contents.c.id, contents.c.audio_file).where(
        *is_old,
        has_output([encoder_id]),
        ~exists().where(labels.c.content_id == contents.c.id),
        ~uploaded_since(before),
        ~exists().where(uploads.c.content_id == contents.c.id, holds.c.upload_id == uploads.c.id),
        *([transcripts.exist(contents.c.id)] if speech else []),
    )
    count = 0
    # In two steps, as PostgreSQL takes the old ones with audio to be many, and would join whole tables.
    for some in in_batches(db.scalars(select(contents.c.id).where(*is_old)).all() if among is None else among, PAGE):
        due = dict(db.execute(query.where(contents.c.id.in_(some))).all())
        with backlog.changing(db, due):
            db.execute(update(contents).where(contents.c.id.in_(due)).values(audio_file=None))
        retire(db, due.values())
        count += len(due)
    return count


def expire_models(db: Connection, before: datetime) -> list[str]:
    """Those that have not been live since then, with their vectors and index.

    Spared are models with a role, the one that a rollback would restore, those whose scores uploads still have, the
    present teacher's students, and whatever these stand on.
    """
    rows = db.execute(select(models).order_by(models.c.created_at.desc())).all()
    in_role = set(db.scalars(select(roles.c.model_id)))
    kept = in_role | {versions.previous(db)} | _live_since(db, before)
    for row in rows:
        is_student = row.kind == "encoder" and row.parent_id in in_role
        has_scores = row.kind == "recogniser" and db.scalar(select(exists().where(_made_by(row.id))))
        if is_student or has_scores or in_utc(row.created_at) >= before:
            kept.add(row.id)
    expired = []
    for kind in ("recogniser", "encoder", "teacher"):
        for row in (row for row in rows if row.kind == kind):
            if row.id in kept:
                kept.add(row.parent_id)
                continue
            drop(db, by_id(db, row.id))
            expired.append(row.id)
    return expired


def _live_since(db: Connection, moment: datetime) -> set[str]:
    query = select(decisions).where(decisions.c.action != "refused").order_by(decisions.c.id.desc())
    live = set()
    for row in db.execute(query).all():
        live.add(row.model_id)
        if in_utc(row.created_at) < moment:
            break
    return live


def _made_by(model_id: str) -> ColumnElement[bool]:
    return outputs_table.c.model_id == model_id
