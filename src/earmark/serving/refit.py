"""Fits a recogniser to today's labels, from the vectors in an encoder's index."""

from collections import Counter

from sqlalchemy import Connection

from earmark.serving import examples
from earmark.serving.calibration import calibrate
from earmark.serving.index import SOUND, Index
from earmark.serving.recogniser import saved
from earmark.serving.svm_fitting import fit_svm
from earmark.store import contents, models, pseudo_labels, uploads
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.labels import LabelSet
from earmark.store.models import Model

CORRECTED_SHARE = 0.1  # of a class's labels; past it, the teacher's guesses for that class are out of date
MOST_GUESSES = 5000


def fit_recogniser(
    db: Connection, files: Files, encoder: Model, labelled: list[Content], labels: LabelSet, classes: list[str]
) -> Model:
    """Writes its files. The caller commits it."""
    index = Index.open(db, files, encoder.id, SOUND)
    seen = set(uploads.groups(db, models.training_contents(db, encoder.id)).values())
    groups = uploads.groups(db, labels.statements)
    lessons = [
        examples.from_labels(index, content, labels, classes, groups[content.id], groups[content.id] not in seen)
        for content in labelled
    ]
    if encoder.parent_id:
        lessons += _guessed(db, files, index, models.by_id(db, encoder.parent_id), labels, classes)
    calibration, evidence = calibrate(lessons, classes)
    facts = {"classes": classes, "labels_digest": labels.digest, **evidence}
    return models.write(files, "recogniser", saved(fit_svm(lessons), calibration), facts, encoder.id)


def _guessed(
    db: Connection, files: Files, index: Index, teacher: Model, labels: LabelSet, classes: list[str]
) -> list[examples.Example]:
    before = {key: names for key, names in models.taught(files, teacher).items() if key in labels.statements}
    sizes = Counter(name for names in before.values() for name in names)
    corrected = Counter(name for key, names in before.items() for name in names ^ set(labels.present(key)))
    trusted = {name for name in teacher.facts["shape"]["classes"] if corrected[name] < CORRECTED_SHARE * sizes[name]}
    guesses = [each for each in pseudo_labels.load(db, files, teacher.id) if each.content_id not in labels.statements]
    pool = contents.by_ids(db, {guess.content_id for guess in guesses})
    groups = uploads.groups(db, pool)
    guesses.sort(key=lambda guess: (pool[guess.content_id].key, guess.first_sample))
    return [
        examples.from_guess(index, pool[guess.content_id], guess, classes, trusted, groups[guess.content_id])
        for guess in guesses[:MOST_GUESSES]
    ]
