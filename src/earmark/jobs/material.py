"""What there is to learn from, and whether it calls for training. It is decided without torch or Ray."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from earmark.jobs.job import Job
from earmark.jobs.retention import restore
from earmark.records.stored import Model
from earmark.serving.examples import learnable_classes
from earmark.ssl import excerpts
from earmark.ssl.excerpts import Excerpt
from earmark.store import contents, labels, models
from earmark.store.contents import Content
from earmark.store.labels import LabelSet

LEAST_POOL_GROWTH = 50  # recordings; fewer do not call for training, however small the pool was


@dataclass(frozen=True)
class Material:
    labels: LabelSet
    labelled: list[Content]  # in the order of their keys, which is the same in any home
    classes: list[str]  # those that can be learnt

    @cached_property
    def present(self) -> dict[int, list[str]]:
        return {content.id: self.labels.present(content.id) for content in self.labelled}


def gather(job: Job) -> Material:
    _restore_labelled(job)
    with job.home.reading() as db:
        stated = labels.load(db)
        labelled = sorted(contents.by_ids(db, stated.statements).values(), key=lambda content: content.key)
        classes, notes = learnable_classes(labelled, stated, labels.named_classes(db))
    for note in notes:
        job.note(note)
    return Material(stated, labelled, classes)


def _restore_labelled(job: Job) -> None:
    with job.home.reading() as db:
        expired = list(contents.by_ids(db, contents.expired_with_labels(db)).values())
    if expired and (lacking := len(expired) - len(restore(job, expired))):
        job.note(
            f"The labels of {lacking:,} recordings are not used: their audio has expired, and their files are gone."
        )


def pool_sample(job: Job, db: Connection, unheard_by: str | None = None) -> list[Excerpt]:
    budget_s = job.home.settings.training.pool_hours * 3600
    return excerpts.from_pool(contents.unlabelled_sample(db, int(budget_s / excerpts.SHORTEST_S), unheard_by), budget_s)


def recipe(job: Job) -> dict[str, Any]:
    """The settings that shape a model, where they differ from the defaults: an upgrade alone retrains nothing."""
    shaping = {"backbone": True, "teacher": True, "student": True, "training": {"pool_hours", "labelled_hours", "seed"}}
    settings = job.home.settings
    changed = settings.model_dump(mode="json", include=shaping, exclude_defaults=True)  # type: ignore[arg-type]
    paper = settings.teacher_recipe
    return changed | ({"paper": paper.model_dump(mode="json", exclude_defaults=True)} if paper else {})


def pool_has_grown(before: int, now: int) -> bool:
    return now >= 2 * before + LEAST_POOL_GROWTH


def is_teacher_due(job: Job, material: Material, teacher: Model | None) -> bool:
    if teacher is None or teacher.facts["recipe"] != recipe(job):
        return True
    if teacher.facts["labels_digest"] != material.labels.digest:
        with job.home.reading() as db:
            before = models.taught(db, job.home.files, teacher)
        now = {content_id: set(names) for content_id, names in material.present.items()}
        changed = sum(before.get(content_id) != now.get(content_id) for content_id in before | now)
        if changed >= job.home.settings.training.retrain_growth * len(before):
            return True
    with job.home.reading() as db:
        return pool_has_grown(teacher.facts["pool"], len({each.content.id for each in pool_sample(job, db)}))
