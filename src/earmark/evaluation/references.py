"""What stands beside the student's scores: the teacher's and a linear probe's, learning curves, and its costs."""

import math
import time
from dataclasses import replace

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from earmark.evaluation.corpus import Corpus
from earmark.evaluation.kept import Scores, Trial
from earmark.ingest.items import Item
from earmark.ingest.samples import Chunk
from earmark.jobs.frames import cached_frames
from earmark.jobs.job import Job
from earmark.jobs.material import gather
from earmark.records.stored import Model
from earmark.serving.encoder import ONNX_PART, Encoder, pool_windows
from earmark.serving.recogniser import Recogniser
from earmark.ssl import excerpts
from earmark.ssl.recipe_teacher import load_teacher, sources_of
from earmark.ssl.teacher import embeddings
from earmark.store import models
from earmark.times import Timeline, to_seconds

PROBE_PENALTY = 0.1
TIMED_CLIPS = 100


def measured(job: Job, test: list[Item], trial: Trial) -> Trial:
    """With the references' scores, the curves and the costs. This ingests the clips, so all training must be over."""
    files, corpus = job.home.files, Corpus.of(job, test)
    with job.home.reading() as db:
        teacher, encoder, model = (models.in_role(db, role) for role in ("teacher", "encoder", "recogniser"))
    assert teacher and encoder and model
    by_teacher, by_probe = _reference_scores(job, teacher, test, corpus)
    recogniser = Recogniser.load(files, model)
    weights = onnx.load_from_string(encoder.read(files, ONNX_PART)).graph.initializer
    trained = {"teacher": teacher, "student": encoder}
    return replace(
        trial,
        teacher=by_teacher,
        probe=by_probe,
        parameters=sum(math.prod(each.dims) for each in weights) + recogniser.svm.weights.size,
        tag_s_per_hour=_tagging_cost(Encoder(encoder.read(files, ONNX_PART)), recogniser, corpus),
        curves={f"{role} {name}": x for role, own in trained.items() for name, x in own.facts["curves"].items()},
    )


def _tagging_cost(encoder: Encoder, recogniser: Recogniser, corpus: Corpus) -> float:
    clips = [corpus.audio(key) for key in list(corpus.sounds)[:TIMED_CLIPS]]
    with threadpool_limits(1):
        start = time.process_time()
        for audio in clips:
            timeline = Timeline(((0, len(audio)),))
            recogniser.recognise(pool_windows(encoder.embed_tiles([Chunk(0, audio)]), timeline), timeline)
        return 3600 * (time.process_time() - start) / to_seconds(max(1, sum(map(len, clips))))


def _reference_scores(job: Job, model: Model, test: list[Item], corpus: Corpus) -> tuple[Scores, Scores]:
    """The probe is a logistic regression on the mean of the frames that the teacher reads. It has the labels alone."""
    home, material = job.home, gather(job)
    teacher, classes = load_teacher(home.files, model), material.classes
    budget_s = home.settings.training.labelled_hours * 3600
    labelled, targets = excerpts.from_labels(material.labelled, material.labels, classes, budget_s)
    heard = {key: excerpts.cut(content) for key, content in corpus.sounds.items()}
    tested = [each for own in heard.values() for each in own]
    frames = cached_frames(job, sources_of(model), labelled + tested)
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
            probe = LogisticRegression(alpha=PROBE_PENALTY, class_weight="balanced").fit(vectors[known], target[known])
            weights[:, column] = [*probe.coef_[0], *probe.intercept_]
    return weights
