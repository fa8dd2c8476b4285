"""Stores a list's labels on the contents that its rows led to."""

from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection

from earmark.ingest.sources import LabelledSource
from earmark.jobs.job import Job
from earmark.records.stored import Label
from earmark.store import contents, label_edits, labels, uploads


def store_labels(job: Job, source: LabelledSource) -> None:
    with job.home.writing() as db:
        if emptied := _emptied_folder(db, source):
            job.note(
                f"{emptied} is empty, so the labels of {source.origin} stay as they were. "
                "If no mount is away, remove that folder to drop its class."
            )
            return
        others = {name: classes for name, classes in labels.lists(db).items() if name != source.origin}
        spelling = {name.casefold(): name for classes in others.values() for name in classes}
        names = {label.name for item in source.items for label in item.labels if label.name}
        spelt: dict[str | None, str] = {name: spelling.get(name.casefold(), name) for name in names}
        stated = [(key, replace(label, name=spelt.get(label.name))) for key, label in _by_content(job, db, source)]
        covers = set(spelt.values())
        kind = labels.HOLDOUT if source.is_holdout else labels.LIST
        job.report.labels_changed |= labels.replace_list(db, source.origin, kind, stated, covers)
        if source.is_holdout:
            return
        for other, shared in label_edits.shared_contents(db, source.origin).items():
            if not covers & set(others[other]):
                continue
            if Path(other).exists():
                job.note(f"{other} labels some of the same clips. `earmark labels remove --list` drops an old list.")
            else:  # it was moved or renamed, and this is what it says today
                label_edits.remove(db, shared, other)
                job.report.labels_changed = True


def _emptied_folder(db: Connection, source: LabelledSource) -> Path | None:
    before = {name.casefold() for name in labels.lists(db).get(source.origin, [])}
    folders = Path(source.origin).iterdir() if Path(source.origin).is_dir() else ()
    return next((x for x in folders if x.name.casefold() in before and x.is_dir() and not any(x.iterdir())), None)


def _by_content(job: Job, db: Connection, source: LabelledSource) -> list[tuple[int, Label]]:
    stored = uploads.by_ids(db, (item.id for item in source.items))
    sounds = contents.by_ids(db, {upload.content_id for upload in stored.values() if upload.content_id})
    stated, late = [], []
    for item in source.items:
        if item.id in stored and (content_id := stored[item.id].content_id):
            end_s = item.crop.start_s + sounds[content_id].duration_s
            if any(label.span and label.span.start_s >= end_s for label in item.labels):
                late.append(stored[item.id].source)  # kept, it would say that the class is absent everywhere
            else:
                stated += [(content_id, label) for label in item.labels]
    if late:
        job.note(
            f"{source.origin}: the labels of {late[0]}{f' and {len(late) - 1} more' if late[1:] else ''} are not used, "
            "as an event starts after the recording ends. Times are in seconds."
        )
    return stated
