"""Commits what became of a batch of inputs. Deletions and holds may have come since it was sent out."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from earmark.ingest.items import Item
from earmark.jobs.due import OUT_OF_REACH, is_same_input, refusal_stamp, taken_down
from earmark.jobs.job import Job
from earmark.records import FailedUpload, Failure
from earmark.store import contents, holds, label_edits, takedowns, uploads
from earmark.store.contents import Content
from earmark.store.uploads import Upload

FAILURES_SHOWN = 10


@dataclass(frozen=True)
class TakenDown:
    key: str


Outcomes = list[tuple[Item, Content | Failure | TakenDown]]


def commit(job: Job, results: Outcomes, named: dict[str, Upload]) -> None:
    with job.home.writing() as db:
        known = uploads.by_ids(db, (item.id for item, _ in results))
        batch = []
        for item, result in _admitted(job, db, results, named, known):
            now, before = named[item.id], known.get(item.id)
            if before and before.content_id and _would_lose_labels(db, before.content_id, result):
                job.note(f"{now.source} is damaged or half-written. It keeps its sound and the labels set on it.")
                job.report.unchanged += 1
                continue
            if isinstance(result, Content):
                upload = _with_content(job, now, before, result.id or contents.add(db, result), result)
            elif before and before.content_id and result.kind in OUT_OF_REACH:
                job.note("Some stored uploads' sources could not be reached. Their records are kept as they were.")
                job.report.unchanged += 1
                continue
            else:
                upload = _with_failure(job, now, before, result)
            batch.append(described(item, upload, before))
        uploads.put(db, batch)


def described(item: Item, upload: Upload, before: Upload | None = None) -> Upload:
    """The upload with the item's columns. Those that the item leaves out stay as they were."""
    before = before or upload
    if before is upload and not (item.topic or item.fold or item.group or item.metadata):
        return upload
    return replace(
        upload,
        topic=item.topic or before.topic,
        fold=item.fold or before.fold,
        group=item.group or before.group,
        metadata=before.metadata | item.metadata,
    )


def update_descriptions(job: Job, items: list[Item]) -> None:
    if items:
        with job.home.writing() as db:
            known = uploads.by_ids(db, (item.id for item in items))
            uploads.put(db, changed := [described(item, known[item.id]) for item in items if item.id in known])
        job.report.labels_changed |= any(upload.topic != known[upload.id].topic for upload in changed)


def _admitted(
    job: Job, db: Connection, results: Outcomes, named: dict[str, Upload], known: dict[str, Upload]
) -> list[tuple[Item, Content | Failure]]:
    """Content that was taken down stays with the uploads that have it, and is given to no other."""
    keys = takedowns.among(db, (result.key for _, result in results if not isinstance(result, Failure)))
    surviving = contents.ids_by_key(db, keys)
    deleted = taken_down(db, [named[item.id] for item, _ in results if item.id not in known])
    held = holds.among(db, known)
    admitted = []
    for item, result in (pair for pair in results if pair[0].id not in held):
        before, key = known.get(item.id), None if isinstance(result, Failure) else result.key
        if key in keys and not (before and before.content_id == surviving.get(key, 0)):
            takedowns.add(db, named[item.id], key)  # so that it need not be read again
            uploads.remove(db, [before] if before else [])
            job.report.taken_down += 1
        elif item.id in deleted:
            job.report.taken_down += 1
        elif not isinstance(result, TakenDown):  # if it is, the takedown has been lifted, and the next run reads it
            admitted.append((item, result))
    return admitted


def _would_lose_labels(db: Connection, content_id: int, result: Content | Failure) -> bool:
    """A list states its labels again when the file is whole, but those that were set by hand would be gone."""
    is_damaged = result.kind not in OUT_OF_REACH if isinstance(result, Failure) else result.partial
    is_same = isinstance(result, Content) and result.id == content_id
    return is_damaged and not is_same and label_edits.has_edits(db, content_id)


def _with_content(job: Job, now: Upload, before: Upload | None, content_id: int, content: Content) -> Upload:
    if before and before.content_id == content_id:
        job.report.unchanged += 1
    else:
        _add_one(job.report.ingested, content.status)
    return replace(now, content_id=content_id)


def _with_failure(job: Job, now: Upload, before: Upload | None, failure: Failure) -> Upload:
    report = job.report
    was_tried = before and before.error and before.error.kind != "not_allowed" and is_same_input(now, before)
    earlier_attempts = before.attempts if before and was_tried else 0
    if earlier_attempts:
        report.failed_again += 1
    else:
        _add_one(report.ingested, "failed")
        if len(report.first_failures) < FAILURES_SHOWN:
            report.first_failures.append(FailedUpload(now.id, now.source, failure))
    _add_one(report.failures, failure.kind)
    stamp = refusal_stamp(job.home.settings) if failure.kind == "not_allowed" else now.stamp
    return replace(now, stamp=stamp, error=failure, attempts=earlier_attempts + 1)


def _add_one(counts: dict[str, int], name: str) -> None:
    counts[name] = counts.get(name, 0) + 1
