"""The ingest stage: reads what is new or changed, then the labels."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.capture import capture, crashed, identify, size_in
from earmark.ingest.items import Item, printable
from earmark.ingest.sources import LabelledSource
from earmark.ingest.stamps import patient_stamp_of
from earmark.jobs.cluster import batched
from earmark.jobs.downloads import capture_urls
from earmark.jobs.due import as_uploads, is_due, taken_down
from earmark.jobs.intake import Outcomes, TakenDown, commit, described, update_descriptions
from earmark.jobs.job import Job
from earmark.jobs.lists import store_labels
from earmark.records import Failure
from earmark.store import contents, holds, takedowns, uploads
from earmark.store.contents import Content
from earmark.store.uploads import Upload

BATCH_BYTES = 16 * 2**20
BATCH_ITEMS = 64


def ingest(job: Job, items: list[Item], labelled: list[LabelledSource], retry_failed: bool = False) -> None:
    """`items` has one item an id, and includes those of `labelled`."""
    with job.timed("ingest"):
        named = as_uploads(items)
        if due := _due(job, items, named, retry_failed):
            advance = job.progress("Ingesting", len(due))
            for results in _read(job, due, named):
                commit(job, results, named)
                advance(len(results))
        if count := job.report.taken_down:
            job.note(f"Inputs left out, as they were deleted: {count:,}. `earmark takedowns` lists them.")
        for source in labelled:
            store_labels(job, source)


def _due(job: Job, items: list[Item], named: dict[str, Upload], retry_failed: bool) -> list[Item]:
    with job.home.reading() as db:
        known = uploads.by_ids(db, named)
        due = {key for key, now in named.items() if is_due(now, known.get(key), job.home.settings, retry_failed)}
        deleted = taken_down(db, [named[key] for key in due if key not in known])
        held = holds.among(db, due)
    settled = [(item, known[item.id]) for item in items if item.id not in due]
    update_descriptions(job, [item for item, stored in settled if described(item, stored) != stored])
    job.report.unchanged += len(settled) + len(held)
    job.report.taken_down += len(deleted)
    if held:
        job.note(f"Uploads that are kept as they were, as they are on hold: {len(held):,}.")
    if still := sum(bool(stored.error) for _, stored in settled):
        job.note(f"Inputs that failed earlier and have not changed: {still:,}. `earmark status` shows why.")
    due -= deleted | held
    return [item for item in items if item.id in due]


def _read(job: Job, items: list[Item], named: dict[str, Upload]) -> Iterator[Outcomes]:
    """Outcomes in batches. Files are hashed first, so that known content and copies are not decoded."""

    def size(item: Item) -> float:
        return size_in(named[item.id].stamp)

    files = [item for item in items if not (item.is_url or item.audio)]
    missing = [item for item in files if not named[item.id].stamp]
    keys_of = partial(identify, job.home.settings)
    yield [(item, key) for item, key in zip(missing, keys_of(missing), strict=True) if isinstance(key, Failure)]

    copies: dict[str, list[Item]] = defaultdict(list)
    present = batched((item for item in files if named[item.id].stamp), size, 16 * BATCH_BYTES, 8 * BATCH_ITEMS)
    for batch, keys in job.cluster.map(keys_of, present, crashed):
        yield _known(job, [(item, _seen(item, key, named)) for item, key in zip(batch, keys, strict=True)], copies)

    key_of = {group[0].id: key for key, group in copies.items()}
    firsts = [group[0] for group in copies.values()] + [item for item in items if item.audio]
    work = partial(capture, job.home.files, job.home.settings)
    for batch, captured in job.cluster.map(work, batched(firsts, size, BATCH_BYTES, BATCH_ITEMS), crashed):
        results: Outcomes = []
        for item, result in zip(batch, captured, strict=True):
            results.append((item, _seen(item, result, named)))
            if key := key_of.get(item.id):
                results += [(copy, _for_copy(copy, key, result)) for copy in copies[key][1:]]
        yield results
    yield from map(list, capture_urls(job, [item for item in items if item.is_url]))


def _known(job: Job, keys: list[tuple[Item, str | Failure]], copies: dict[str, list[Item]]) -> Outcomes:
    """The results that need no decoding. The other items join `copies`, by key."""
    with job.home.reading() as db:
        ids = contents.ids_by_key(db, (key for _, key in keys if isinstance(key, str)))
        stored = contents.by_ids(db, ids.values())
        deleted = takedowns.among(db, (key for _, key in keys if isinstance(key, str)))
    results: Outcomes = []
    for item, key in keys:
        if isinstance(key, Failure):
            results.append((item, key))
        elif key in ids or key in deleted:
            results.append((item, stored[ids[key]] if key in ids else TakenDown(key)))
        else:
            copies[key].append(item)
    return results


def _for_copy(copy: Item, key: str, result: Content | Failure) -> Content | Failure:
    """What became of the first file says nothing of its copies if that file changed or went away."""
    if result.kind in ("changing", "missing") if isinstance(result, Failure) else result.key != key:
        return Failure("changing", f"A copy of {printable(copy.source)} changed while it was read in its place.")
    return result


def _seen[T](item: Item, result: T | Failure, named: dict[str, Upload]) -> T | Failure:
    if isinstance(result, Failure) and result.kind == "missing":
        if patient_stamp_of(Path(item.source)) == named[item.id].stamp:
            raise EarmarkError(f"A Ray worker cannot see {item.source}. Mount it at that path on every node.")
        return Failure("unreadable", result.message)  # and tried again, even if it comes back unchanged
    return result
