"""Decides which stages have work. The learning stages import torch, so they are imported only then."""

from earmark.errors import EarmarkError
from earmark.ingest.items import Item
from earmark.ingest.sources import LabelledSource
from earmark.jobs.index import index
from earmark.jobs.ingest import ingest
from earmark.jobs.job import Job
from earmark.jobs.material import Material, gather, is_teacher_due, pool_has_grown, pool_sample
from earmark.records.stored import Model
from earmark.store import models, outputs, pseudo_labels


def run(job: Job, items: list[Item], labelled: list[LabelledSource], retry_failed: bool = False) -> None:
    """Every stage. The teacher is slow, so it hears the pool only for a student that is yet to be trained."""
    ingest(job, items, labelled, retry_failed)
    material = gather(job)
    with job.home.reading() as db:
        is_pinned = models.in_role(db, "pinned") is not None
    if material.classes and not is_pinned:
        _teach(job, material, _teacher(job, material), hear_new=False)
    index(job, material)


def train(job: Job, force: bool) -> None:
    material = _learnable(job)
    with job.home.reading() as db:
        teacher = models.in_role(db, "teacher")
    _teacher(job, material, force or (teacher is not None and teacher.facts["labels_digest"] != material.labels.digest))


def pseudo_label(job: Job) -> None:
    material = _learnable(job)
    _teach(job, material, _teacher(job, material), hear_new=True)


def _learnable(job: Job) -> Material:
    material = gather(job)
    if not material.classes:
        causes = " ".join(job.report.notes) or "Add labels with `earmark ingest --labeled SEED`."
        raise EarmarkError(f"There is nothing to learn from. {causes}")
    return material


def _teacher(job: Job, material: Material, force: bool = False) -> Model:
    with job.home.reading() as db:
        teacher = models.in_role(db, "teacher")
    if teacher and not force and not is_teacher_due(job, material, teacher):
        return teacher
    from earmark.jobs.train import train

    return train(job, material)


def _teach(job: Job, material: Material, teacher: Model, hear_new: bool) -> None:
    with job.home.reading() as db:
        students = [models.by_id(db, student_id) for student_id in models.children(db, teacher.id)]
        if students and not hear_new:
            return
        pool = pool_sample(job, db, unheard_by=teacher.id if students else None)
        heard = outputs.contents_of(db, teacher.id, among={excerpt.content.id for excerpt in pool})
        before = pseudo_labels.count(db, teacher.id)
    pool = [excerpt for excerpt in pool if excerpt.content.id not in heard]
    if students and not pool:
        return
    from earmark.jobs.pseudo_label import pseudo_label, retrain_student

    if pool:
        pseudo_label(job, teacher, pool)
    if not students or pool_has_grown(max(each.facts["pool"] for each in students), before + job.report.pool_heard):
        retrain_student(job, material, teacher)
    if job.home.owns_cache:
        job.home.cache.clear()
