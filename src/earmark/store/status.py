"""Counts of what the home holds."""

from sqlalchemy import ColumnElement, Connection, exists, func, select

from earmark.records import FailedUpload, Status
from earmark.store import announcements, models, queue, transcripts
from earmark.store.contents import IS_EXPIRED
from earmark.store.schema import contents, holds, labels, outputs, uploads
from earmark.store.uploads import count, latest_failed

FAILURES_SHOWN = 10


def status(db: Connection) -> Status:
    def has_output(model: models.Model | None, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        of_model = outputs.c.model_id == (model.id if model else "")
        return exists().where(outputs.c.content_id == uploads.c.content_id, of_model, *conditions)

    encoder, recogniser = models.in_role(db, "encoder"), models.in_role(db, "recogniser")
    older = set(models.ids_of_kind(db, "recogniser")) - {recogniser and recogniser.id}
    is_stale = exists().where(outputs.c.content_id == uploads.c.content_id, outputs.c.model_id.in_(older))
    outcome = func.coalesce(contents.c.status, "failed").label("outcome")
    by_outcome = select(outcome, func.count()).select_from(uploads.outerjoin(contents)).group_by(outcome)
    by_kind = select(uploads.c.error_kind, func.count()).where(uploads.c.content_id.is_(None))
    is_expired = exists().where(contents.c.id == uploads.c.content_id, IS_EXPIRED)
    return Status(
        uploads={"ok": 0, "silent": 0, "no_audio": 0, "failed": 0} | dict(db.execute(by_outcome).all()),
        labeled=count(db, exists().where(labels.c.content_id == uploads.c.content_id)),
        pseudo_labeled=count(db, has_output(models.in_role(db, "teacher"), outputs.c.has_class)),
        indexed=count(db, has_output(encoder)),
        model=recogniser.id if recogniser else None,
        encoder=encoder.id if encoder else None,
        classes=recogniser.facts["classes"] if recogniser else [],
        failures=dict(db.execute(by_kind.group_by(uploads.c.error_kind)).all()),
        latest_failures=[FailedUpload(x.id, x.source, x.error) for x in latest_failed(db, FAILURES_SHOWN) if x.error],
        stale=count(db, is_stale),
        pinned=models.in_role(db, "pinned") is not None,
        held=db.execute(select(func.count()).select_from(holds)).scalar_one(),
        expired=count(db, is_expired),
        unsearchable=count(db, is_expired, ~has_output(encoder)),
        queue=queue.counts(db),
        unannounced=announcements.count(db),
        transcribed=count(db, transcripts.exist(uploads.c.content_id, with_words=True)),
    )
