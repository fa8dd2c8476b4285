"""What the teacher and a linear probe make of the test clips, for comparison with the student."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from earmark.ingest.items import Item
from earmark.jobs.frames import cached_frames
from earmark.jobs.ingest import ingest
from earmark.jobs.job import Job
from earmark.jobs.material import gather
from earmark.ssl import excerpts
from earmark.ssl.teacher import Teacher, embeddings
from earmark.store import contents, models, uploads

Scores = list[dict[str, float]]

PROBE_PENALTY = 10  # C


def reference_scores(job: Job, test: list[Item]) -> tuple[Scores, Scores]:
    """The teacher's and the probe's, for each clip. This ingests the clips, so all training must be over.

    The probe is a logistic regression on the mean of the frames that the teacher reads. It has the labels alone.
    """
    home, material = job.home, gather(job)
    ingest(job, test, [])
    with home.reading() as db:
        model = models.in_role(db, "teacher")
        taken = uploads.by_ids(db, [item.id for item in test])
        stored = contents.by_ids(db, filter(None, (upload.content_id for upload in taken.values())))
    assert model
    teacher, classes = Teacher.load(home.files, model), material.classes
    budget_s = home.settings.training.labelled_hours * 3600
    labelled, targets = excerpts.from_labels(material.labelled, material.labels, classes, budget_s)
    heard = {key: excerpts.cut(stored[upload.content_id]) for key, upload in taken.items() if upload.content_id}
    frames = cached_frames(job, home.settings.backbone, labelled + [each for own in heard.values() for each in own])
    weights = _fit_probe(np.concatenate([embeddings([teacher.reduce(frames.read(x))]) for x in labelled]), targets)

    by_teacher, by_probe = [], []
    for item in test:
        clips = [teacher.reduce(frames.read(each)) for each in heard.get(item.id, [])]
        taught = teacher.predict(clips).max(axis=0) if clips else np.zeros(len(classes))
        logits = (embeddings(clips) @ weights[:-1] + weights[-1]).max(axis=0) if clips else taught - np.inf
        by_teacher.append(dict(zip(classes, taught.tolist(), strict=True)))
        by_probe.append(dict(zip(classes, expit(logits).tolist(), strict=True)))
    return by_teacher, by_probe


def _fit_probe(vectors: NDArray, targets: NDArray) -> NDArray:
    """(dimension and bias, class)"""
    weights = np.zeros((vectors.shape[1] + 1, targets.shape[1]))
    for column, target in enumerate(targets.T):
        if {0, 1} <= set(target):
            known = ~np.isnan(target)
            probe = LogisticRegression(C=PROBE_PENALTY, class_weight="balanced").fit(vectors[known], target[known])
            weights[:, column] = [*probe.coef_[0], *probe.intercept_]
    return weights
