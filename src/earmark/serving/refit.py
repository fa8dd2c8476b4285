"""Fits a recogniser to today's labels, from the vectors in an encoder's index."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import numpy as np
import safetensors.numpy
from sqlalchemy import Connection

from earmark.errors import MissingFileError
from earmark.records.stored import Model
from earmark.serving import examples
from earmark.serving.calibration import calibrate, cross_fit, figures
from earmark.serving.encoder import load_encoder
from earmark.serving.examples import Example
from earmark.serving.index import SOUND, Index
from earmark.serving.recogniser import saved
from earmark.serving.svm_fitting import fit_svm
from earmark.store import contents, models, outputs, pseudo_labels, uploads
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.labels import LabelSet, new_names

FOREIGN_PART = "foreign.safetensors"
CORRECTED_SHARE = 0.25  # of a class's labels; past it, the teacher's guesses for that class are out of date
MOST_GUESSES = 5000
VERIFIED_FROM = 5  # unseen recordings of a class


@dataclass(frozen=True)
class Fitted:
    """A recogniser whose files are written but which is not yet committed."""

    model: Model
    trained_on: set[int]
    cross_fitted_tags: dict[int, set[str]]  # of each labelled content that the encoder never heard


def fit_recogniser(
    db: Connection,
    files: Files,
    encoder: Model,
    labelled: list[Content],
    labels: LabelSet,
    classes: list[str],
    target_precision: float,
) -> Fitted:
    index = Index.open(db, files, encoder.id, SOUND)
    seen = set(uploads.groups(db, models.training_contents(db, encoder.id)).values())
    groups = uploads.groups(db, labels.statements)
    stated = (examples.from_labels(index, content, labels, classes, groups[content.id]) for content in labelled)
    lessons = [replace(lesson, is_unseen=lesson.group not in seen) for lesson in stated if lesson]
    if encoder.parent_id:
        lessons += _guessed(db, files, index, encoder, labels, classes)
    trained_on = {lesson.content_id for lesson in lessons}
    foreign = _foreign_part(db, files, encoder)
    lessons = examples.with_foreign(lessons, safetensors.numpy.load(foreign)["windows"], len(classes))

    held = cross_fit(lessons, len(classes))
    calibration = calibrate(held, target_precision)
    by_class = dict(zip(classes, figures(held, calibration), strict=True))
    facts = {
        "classes": classes,
        "labels_digest": labels.digest,
        "target_precision": target_precision,
        "figures": {name: asdict(each) for name, each in by_class.items()},
        "unverified": [name for name, each in by_class.items() if each.recordings < VERIFIED_FROM],
    }
    parts = saved(fit_svm(lessons), calibration) | {FOREIGN_PART: foreign}
    model = models.write(files, "recogniser", parts, facts, encoder.id)
    tags = [{classes[column] for column in np.flatnonzero(row)} for row in held.tagged(calibration)]
    return Fitted(model, trained_on, dict(zip(held.content_ids, tags, strict=True)))


def _foreign_part(db: Connection, files: Files, encoder: Model) -> bytes:
    """Making the sounds takes longer than the rest of most refits, so each recogniser hands their vectors on."""
    if (live := models.in_role(db, "recogniser")) and live.parent_id == encoder.id and FOREIGN_PART in live.files:
        with suppress(MissingFileError):
            return live.read(files, FOREIGN_PART)
    return safetensors.numpy.save({"windows": examples.foreign_windows(load_encoder(files, encoder))})


def _guessed(
    db: Connection, files: Files, index: Index, encoder: Model, labels: LabelSet, classes: list[str]
) -> list[Example]:
    teacher = models.by_id(db, encoder.parent_id)
    before = {key: names for key, names in models.taught(db, files, teacher).items() if key in labels.statements}
    sizes = Counter(name for names in before.values() for name in names)
    corrected = Counter(name for key, names in before.items() for name in names ^ set(labels.present(key)))
    new_name = new_names(db)
    trusted = {old: new_name.get(old, old) for old in teacher.facts["shape"]["classes"]}
    trusted = {old: new for old, new in trusted.items() if corrected[new] < CORRECTED_SHARE * sizes[new]}

    guesses = pseudo_labels.load(db, files, teacher.id, MOST_GUESSES)
    unlabelled = {guess.content_id for guess in guesses} - set(labels.statements) - labels.pinned
    pool = contents.by_ids(db, outputs.contents_of(db, encoder.id, among=unlabelled))
    groups = uploads.groups(db, pool)
    guesses = [guess for guess in guesses if guess.content_id in pool]
    return [
        examples.from_guess(index, pool[guess.content_id], guess, classes, trusted, groups[guess.content_id])
        for guess in guesses
    ]
