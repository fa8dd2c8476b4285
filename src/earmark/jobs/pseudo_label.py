"""The pseudo-label stage: the teacher labels the pool, and the student is retrained on both kinds of label."""

import math
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from earmark.jobs.cluster import batched
from earmark.jobs.frames import BATCH_EXCERPTS, BATCH_S, cached_frames
from earmark.jobs.job import Job
from earmark.jobs.material import Material
from earmark.jobs.training import trained
from earmark.progress import Advance
from earmark.records.stored import Model
from earmark.serving.encoder import ONNX_PART
from earmark.settings import Settings
from earmark.ssl import excerpts
from earmark.ssl.excerpts import Excerpt
from earmark.ssl.foreign import foreign_sounds
from earmark.ssl.frames import FrameCache
from earmark.ssl.holdout import held_out_groups
from earmark.ssl.lessons import foreign_lessons, real_lessons
from earmark.ssl.pseudo_labelling import pseudo_label as label_recordings
from earmark.ssl.recipe_teacher import load_teacher, sources_of
from earmark.ssl.student import Student, export
from earmark.ssl.student_training import train_student
from earmark.store import contents, labels, models, outputs, pseudo_labels, uploads
from earmark.store.files import Files


def pseudo_label(job: Job, teacher: Model, pool: list[Excerpt]) -> None:
    home = job.home
    with job.timed("pseudo_label"):
        frames = FrameCache(home.files, home.cache, sources_of(teacher))
        recordings = [list(own) for _, own in groupby(pool, lambda excerpt: excerpt.content.id)]
        batches = batched(recordings, lambda own: sum(each.cost_s for each in own), 3 * BATCH_S, 3 * BATCH_EXCERPTS)
        advance = job.progress("Pseudo-labelling", len(recordings))
        for batch, written in job.cluster.map(partial(label_recordings, frames, teacher), batches, wants_gpu=True):
            with home.writing() as db:
                outputs.add(db, teacher.id, written)
            job.report.pool_heard += len(batch)
            job.report.pseudo_labeled += sum(map(bool, written.contents.values()))
            advance(len(batch))


def retrain_student(job: Job, material: Material, teacher: Model) -> None:
    """The new encoder waits for `index` to make it live."""
    home, settings = job.home, job.home.settings
    with job.timed("student"):
        chosen, targets, heard = _examples(job, material, teacher)
        fit = partial(_fit_student, cached_frames(job, sources_of(teacher), chosen), teacher, chosen, targets, settings)
        save = partial(_save_student, home.files, {"trunk": settings.trunk, "pool": heard}, teacher.id)
        encoder = trained(job, "Training the student", settings.student.steps, fit, save)
        with home.writing() as db:
            models.add(db, encoder, (excerpt.content.id for excerpt in chosen))
            models.assign(db, "next_encoder", encoder.id)
    job.report.encoder = encoder.id


def _fit_student(
    frames: FrameCache, model: Model, chosen: list[Excerpt], targets: NDArray, settings: Settings, advance: Advance
) -> Student:
    teacher, audio = load_teacher(frames.files, model), excerpts.read_audio(frames.files, chosen)
    real = list(real_lessons(teacher, zip(audio, map(frames.read, chosen), targets, strict=True)))
    sounds = foreign_sounds(frames.sources, settings.voices, 2 * settings.student.steps)
    return train_student(real, foreign_lessons(teacher, sounds, real), settings, advance)


def _save_student(files: Files, facts: dict[str, object], teacher_id: str, student: Student) -> Model:
    return models.write(files, "encoder", {ONNX_PART: export(student)}, facts | {"curves": student.curves}, teacher_id)


def _examples(job: Job, material: Material, teacher: Model) -> tuple[list[Excerpt], NDArray[np.float32], int]:
    """Excerpts outside the held-out groups, their targets, and how many recordings the teacher has labelled."""
    training, classes = job.home.settings.training, teacher.facts["shape"]["classes"]
    budget_s = training.pool_hours * 3600
    with job.home.reading() as db:
        heard, most = pseudo_labels.count(db, teacher.id), math.ceil(budget_s / excerpts.SHORTEST_S)
        guesses = pseudo_labels.load(db, job.home.files, teacher.id, most, ~contents.IS_EXPIRED)
        pool = contents.by_ids(db, {guess.content_id for guess in guesses})
        groups = uploads.groups(db, [*pool, *material.present, *material.labels.pinned])
        new_name = labels.new_names(db)
    held = held_out_groups(material.present, groups, {content.id: content.key for content in material.labelled})
    held |= {groups[content_id] for content_id in material.labels.pinned}

    labelled = [content for content in material.labelled if groups[content.id] not in held]
    chosen, targets = excerpts.from_labels(
        labelled, material.labels, [new_name.get(name, name) for name in classes], training.labelled_hours * 3600
    )
    rows = list(targets)
    for guess in guesses:
        if budget_s > 0 and guess.content_id not in material.present and groups[guess.content_id] not in held:
            chosen.append(Excerpt(pool[guess.content_id], guess.first_sample, guess.sample_count))
            rows.append(np.array([guess.scores[name] for name in classes], np.float32))
            budget_s -= chosen[-1].cost_s
    return chosen, np.array(rows), heard
