"""The train stage: a teacher, from the labels and a sample of the pool."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from earmark.jobs.frames import cached_frames
from earmark.jobs.job import Job
from earmark.jobs.material import Material, pool_sample, recipe
from earmark.jobs.training import trained
from earmark.progress import Advance
from earmark.records.stored import Model
from earmark.ssl import excerpts
from earmark.ssl.hub import fetch_all
from earmark.ssl.recipe_teacher import AnyTeacher, train_recipe_teacher
from earmark.ssl.teacher_training import train_teacher, with_speeds
from earmark.store import models, uploads
from earmark.store.files import Files
from earmark.store.models import TAUGHT_PART


def train(job: Job, material: Material) -> Model:
    home, settings = job.home, job.home.settings
    with job.timed("train"):
        fetch_all(settings)  # what the student needs too, so that a missing model is found before any work
        budget_s = settings.training.labelled_hours * 3600
        labelled, targets = excerpts.from_labels(material.labelled, material.labels, material.classes, budget_s)
        with home.reading() as db:
            pool = pool_sample(job, db)
            groups = uploads.groups(db, material.present)
        pool_size = len({excerpt.content.id for excerpt in pool})
        facts = {"recipe": recipe(job), "labels_digest": material.labels.digest, "pool": pool_size}

        fit: Callable[[Advance], AnyTeacher]
        if paper := settings.teacher_recipe:  # it learns from the labels alone
            pool, steps, seed = [], paper.epochs, settings.training.seed
            fit = partial(train_recipe_teacher, home.files, labelled, targets, groups, material.classes, paper, seed)
        else:
            labelled, targets = with_speeds(labelled, targets)
            frames = cached_frames(job, settings.backbone, labelled + pool)
            fit = partial(train_teacher, frames.read, labelled, targets, groups, pool, material.classes, settings)
            steps = settings.teacher.steps * len(settings.teacher.networks)
        teacher = trained(job, "Training the teacher", steps, fit, partial(_save, home.files, material.present, facts))
        with home.writing() as db:
            models.add(db, teacher, (excerpt.content.id for excerpt in labelled + pool))
            models.assign(db, "teacher", teacher.id)
    job.report.teacher = teacher.id
    return teacher


def _save(files: Files, taught: dict[int, list[str]], facts: dict[str, Any], teacher: AnyTeacher) -> Model:
    parts, shape = teacher.saved()
    facts = facts | {"curves": teacher.curves}
    return models.write(files, "teacher", parts | {TAUGHT_PART: json.dumps(taught).encode()}, shape | facts, None)
