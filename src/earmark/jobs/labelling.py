"""Edits labels, and has the recogniser learn the change at once."""

from collections.abc import Callable, Iterable

from sqlalchemy import Connection

from earmark.errors import HomeBusyError, UsageError
from earmark.jobs.index import index_sound
from earmark.jobs.job import job_in
from earmark.jobs.material import gather
from earmark.progress import Progress, unreported
from earmark.records import Report
from earmark.records.stored import NO_CLASS
from earmark.serving.archive import find, require_sound, sound_of
from earmark.store import label_edits, models
from earmark.store.home import Home
from earmark.times import Span

Edit = Callable[[Connection], list[str]]
"""Changes labels in a transaction, and returns what the user should know."""


def apply(home: Home, progress: Progress, edit: Edit) -> Report:
    """The edit does not wait for a running job."""
    home.require()
    with home.writing() as db:
        notes = edit(db)
    try:
        report = learn(home, progress)
    except HomeBusyError:
        report = Report(notes=["A job is running. The recogniser learns this at the next `run` or `rescore`."])
    report.labels_changed = True
    report.notes[:0] = notes
    return report


def learn(home: Home, progress: Progress = unreported) -> Report:
    with job_in(home, "labels", progress) as job:
        if home.query(lambda db: models.in_role(db, "encoder")):
            index_sound(job, gather(job))
    return job.report


def setting(ids: Iterable[str], names: list[str], span: Span | None, only: bool) -> Edit:
    given = label_edits.classes_in(names)
    classes = [] if given == [NO_CLASS] else given
    if not given or not (classes or only):
        raise UsageError(f'Give one or more classes, or "{NO_CLASS}" alone to say that no class is present.')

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
    new = label_edits.one_class(new)

    def edit(db: Connection) -> list[str]:
        label_edits.rename(db, old, new)
        return []

    return edit


def _audible(db: Connection, ids: Iterable[str], span: Span | None) -> set[int]:
    found = set()
    for upload in (upload for name in ids for upload in find(db, name)):
        content = sound_of(db, upload)
        if span:
            require_sound(upload.id, content.timeline, span)
        found.add(content.id)
    return found
