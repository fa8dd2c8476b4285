"""Edits labels, and has the recogniser learn the change at once."""

from collections.abc import Callable, Iterable

from sqlalchemy import Connection

from earmark.errors import EarmarkError, HomeBusyError, UsageError
from earmark.jobs.index import index
from earmark.jobs.job import job_in
from earmark.jobs.material import gather
from earmark.progress import Progress
from earmark.records import Report
from earmark.serving.archive import find
from earmark.store import contents, label_edits, models
from earmark.store.home import Home
from earmark.store.labels import NO_CLASS
from earmark.times import Span

Edit = Callable[[Connection], list[str]]
"""Changes labels in a transaction, and returns what the user should know."""


def apply(home: Home, progress: Progress, edit: Edit) -> Report:
    """The edit does not wait for a running job."""
    home.require()
    with home.writing() as db:
        notes = edit(db)
        is_indexed = models.in_role(db, "encoder") is not None
    try:
        with job_in(home, "labels", progress) as job:
            if is_indexed:
                index(job, gather(job))
        report = job.report
    except HomeBusyError:
        report = Report(notes=["A job is running. The recogniser learns this at the next `run` or `rescore`."])
    report.labels_changed = True
    report.notes[:0] = notes
    return report


def setting(ids: Iterable[str], names: list[str], span: Span | None, only: bool) -> Edit:
    names = [_class_name(part) for name in names for part in name.split("|")]
    classes = [name for name in names if name.casefold() != NO_CLASS]
    if not names or (len(classes) < len(names) and (classes or not only)):
        raise UsageError(f'Give one or more classes, or "{NO_CLASS}" alone to say that no class is present.')
    if span and not 0 <= span.start_s < span.end_s < float("inf"):
        raise UsageError(f"The label's end ({span.end_s:g}) must be after its start ({span.start_s:g}), from 0 on.")

    def edit(db: Connection) -> list[str]:
        label_edits.state(db, _audible(db, ids, span), classes, span, only)
        return []

    return edit


def removing(ids: list[str], origins: list[str]) -> Edit:
    if not ids and not origins:
        raise UsageError("Name the uploads whose labels should go, or a list or folder that gave labels.")

    def edit(db: Connection) -> list[str]:
        for origin in origins:
            label_edits.remove_list(db, origin)
        content_ids = {upload.content_id for name in ids for upload in find(db, name) if upload.content_id}
        lists = label_edits.remove(db, content_ids)
        return [f"Take it out of {name} too, or that labels it again when it is next read." for name in lists]

    return edit


def renaming(old: str, new: str) -> Edit:
    if "|" in new or _class_name(new).casefold() == NO_CLASS:
        raise UsageError(f'A class cannot be called "{new}".')

    def edit(db: Connection) -> list[str]:
        label_edits.rename(db, old, _class_name(new))
        return []

    return edit


def _class_name(text: str) -> str:
    if not (name := " ".join(text.split())):
        raise UsageError("A class needs a name.")
    return name


def _audible(db: Connection, ids: Iterable[str], span: Span | None) -> set[int]:
    found = set()
    for upload in (upload for name in ids for upload in find(db, name)):
        content = contents.by_ids(db, [upload.content_id])[upload.content_id] if upload.content_id else None
        if content is None or content.status != "ok":
            raise EarmarkError(f'The upload "{upload.id}" has no sound to label.')
        if span and not any(span.overlap_s(stretch) for stretch in content.timeline.spans):
            raise EarmarkError(f'The upload "{upload.id}" has no sound from {span.start_s:g} to {span.end_s:g} s.')
        found.add(content.id)
    return found
