"""The ingest stage: reads what is new or changed, then the labels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from earmark.ingest.capture import Results, capture, crashed, file_stamp, identify
from earmark.ingest.items import Item, printable
from earmark.ingest.sources import LabelledSource
from earmark.jobs.cluster import batched
from earmark.jobs.downloads import capture_urls
from earmark.jobs.job import Job
from earmark.jobs.lists import store_labels
from earmark.records import FailedUpload, Failure
from earmark.store import contents, uploads
from earmark.store.contents import Content
from earmark.store.uploads import Upload

BATCH_BYTES = 16 * 2**20
BATCH_ITEMS = 64
ATTEMPTS = 3  # runs in which a passing failure is tried
PASSING = {"network", "unreadable", "changing", "crashed"}
OUT_OF_REACH = PASSING | {"missing", "not_allowed"}  # these say nothing of the sound, so stored content stays
FAILURES_SHOWN = 10


def ingest(job: Job, items: list[Item], labelled: list[LabelledSource]) -> None:
    """`items` has one item an id, and includes those of `labelled`."""
    with job.timed("ingest"):
        with job.home.reading() as db:
            known = uploads.by_ids(db, (item.id for item in items))
        stamps = {item.id: _stamp(job, item) for item in items}
        due = {item.id: item for item in items if _is_due(item, stamps[item.id], known.get(item.id))}
        _update_descriptions(job, [(item, known[item.id]) for item in items if item.id not in due])
        if due:
            advance = job.progress("Ingesting", len(due))
            for results in _read(job, list(due.values()), stamps):
                _commit(job, results, stamps, known)
                advance(len(results))
        job.report.unchanged = len(items) - sum(job.report.ingested.values())
        if still := sum(bool(known[item.id].error) for item in items if item.id not in due):
            job.note(f"Inputs that failed earlier and have not changed: {still:,}. `earmark status` shows why.")
        for source in labelled:
            store_labels(job, source)


def _stamp(job: Job, item: Item) -> str | None:
    """A refused URL is worth another try when the allowed hosts have changed."""
    return " ".join(job.home.settings.allowed_hosts) if item.is_url else file_stamp(Path(item.source))


def _is_due(item: Item, stamp: str | None, stored: Upload | None) -> bool:
    if stored is None or (stored.source, stored.crop.key) != (printable(item.source), item.crop.key):
        return True
    if stored.error:
        return stamp != stored.stamp or (stored.error.kind in PASSING and stored.attempts < ATTEMPTS)
    return not item.is_url and stamp != stored.stamp


def _read(job: Job, items: list[Item], stamps: dict[str, str | None]) -> Iterator[Results]:
    """Results in batches. Files are hashed first, so that known content and copies are not decoded."""

    def size(item: Item) -> float:
        return int((stamps[item.id] or "0").split()[0])

    elsewhere = [item for item in items if item.audio]
    files = [item for item in items if not (item.is_url or item.audio)]
    missing = [item for item in files if stamps[item.id] is None]
    keys = identify(job.home.settings, missing)
    yield [(item, key) for item, key in zip(missing, keys, strict=True) if isinstance(key, Failure)]

    copies: dict[str, list[Item]] = defaultdict(list)
    present = batched((item for item in files if stamps[item.id]), size, 16 * BATCH_BYTES, 8 * BATCH_ITEMS)
    for batch, keys in job.cluster.map(partial(identify, job.home.settings), present, crashed):
        with job.home.reading() as db:
            ids = contents.ids_by_key(db, (key for key in keys if isinstance(key, str)))
            stored = contents.by_ids(db, ids.values())
        results: Results = []
        for item, key in zip(batch, keys, strict=True):
            if isinstance(key, Failure) or key in ids:
                results.append((item, key if isinstance(key, Failure) else stored[ids[key]]))
            else:
                copies[key].append(item)
        yield results

    alike = {group[0].id: group for group in copies.values()} | {item.id: [item] for item in elsewhere}
    batches = batched((group[0] for group in alike.values()), size, BATCH_BYTES, BATCH_ITEMS)
    for batch, captured in job.cluster.map(partial(capture, job.home.files, job.home.settings), batches, crashed):
        yield [(copy, result) for item, result in zip(batch, captured, strict=True) for copy in alike[item.id]]
    yield from capture_urls(job, [item for item in items if item.is_url])


def _commit(job: Job, results: Results, stamps: dict[str, str | None], known: dict[str, Upload]) -> None:
    report = job.report
    with job.home.writing() as db:
        fresh = {result.key: result for _, result in results if isinstance(result, Content)}
        ids = {key: contents.add(db, content) for key, content in fresh.items()}
        batch = []
        for item, result in results:
            before = known.get(item.id)
            upload = _described(item, before, Upload(item.id, printable(item.source), item.crop, stamps[item.id]))
            if isinstance(result, Content):
                batch.append(replace(upload, content_id=ids[result.key]))
                if not before or before.content_id != ids[result.key]:
                    report.ingested[result.status] = report.ingested.get(result.status, 0) + 1
            elif before and before.content_id and result.kind in OUT_OF_REACH:
                job.note("Some stored uploads' sources could not be reached. Their records are kept as they were.")
            else:
                attempts = before.attempts + 1 if before and before.stamp == upload.stamp else 1
                batch.append(replace(upload, error=result, attempts=attempts))
                report.ingested["failed"] = report.ingested.get("failed", 0) + 1
                if len(report.first_failures) < FAILURES_SHOWN:
                    report.first_failures.append(FailedUpload(upload.id, upload.source, result))
        uploads.put(db, batch)


def _described(item: Item, before: Upload | None, upload: Upload) -> Upload:
    """The upload with the item's columns. Those that the item leaves out stay as they were."""
    before = before or upload
    return replace(
        upload,
        topic=item.topic or before.topic,
        fold=item.fold or before.fold,
        group=item.group or before.group,
        metadata=before.metadata | item.metadata,
    )


def _update_descriptions(job: Job, pairs: list[tuple[Item, Upload]]) -> None:
    if changed := [upload for item, stored in pairs if (upload := _described(item, stored, stored)) != stored]:
        with job.home.writing() as db:
            uploads.put(db, changed)
