"""Counts of what the home holds."""

from sqlalchemy import Connection, func, select

from earmark.records import FailedUpload, Status
from earmark.store import announcements, models, queue, tallies
from earmark.store.schema import holds, labels, uploads
from earmark.store.uploads import count, latest_failed

FAILURES_SHOWN = 10


def status(db: Connection) -> Status:
    roles, recogniser = models.all_roles(db), models.in_role(db, "recogniser")
    encoder_id = roles.get("encoder", "")
    made, classed = tallies.of_kind(db, "output"), tallies.of_kind(db, "output_with_class")
    expired = tallies.of_kind(db, "without_audio")["ok"]
    by_kind = select(uploads.c.error_kind, func.count()).where(uploads.c.content_id.is_(None))
    failures = dict(db.execute(by_kind.group_by(uploads.c.error_kind)).all())
    return Status(
        uploads={"ok": 0, "silent": 0, "no_audio": 0, "failed": sum(failures.values())} | tallies.of_kind(db, "status"),
        labeled=count(db, uploads.c.content_id.in_(select(labels.c.content_id))),
        pseudo_labeled=classed[roles.get("teacher", "")],
        indexed=made[encoder_id],
        model=roles.get("recogniser"),
        encoder=roles.get("encoder"),
        classes=recogniser.facts["classes"] if recogniser else [],
        failures=failures,
        latest_failures=[FailedUpload(x.id, x.source, x.error) for x in latest_failed(db, FAILURES_SHOWN) if x.error],
        stale=sum(made[each] for each in models.ids_of_kind(db, "recogniser") if each != roles.get("recogniser")),
        pinned="pinned" in roles,
        held=db.execute(select(func.count()).select_from(holds)).scalar_one(),
        expired=expired,
        unsearchable=expired - tallies.of_kind(db, "output_without_audio")[encoder_id],
        queue=queue.counts(db),
        unannounced=announcements.count(db),
        transcribed=sum(classed[each] for each in models.ids_of_kind(db, "transcriber")),
    )
