"""Collects the live and the new model's tags on labels that neither was trained on."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.records.stored import Model
from earmark.serving.examples import window_targets
from earmark.serving.gate import Evidence
from earmark.serving.index import SOUND, Index
from earmark.serving.recogniser import Recogniser
from earmark.serving.refit import Fitted
from earmark.serving.vectors import windows_of
from earmark.store import contents, labels, models, uploads
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.labels import LabelSet


def gather(db: Connection, files: Files, live: Model, new: Fitted, training: LabelSet) -> list[Evidence]:
    """The hold-out lists, and the groups labelled since the live model, each tagged by an SVM fitted without it."""
    new_name = labels.new_names(db)
    classes = sorted({new_name.get(name, name) for name in live.facts["classes"]} & set(new.model.facts["classes"]))
    trained = {
        key for model in (live.id, live.parent_id, new.model.parent_id) for key in models.training_contents(db, model)
    }
    seen = set(uploads.groups(db, trained).values())

    def unseen(ids: Iterable[int], also: set[str]) -> list[Content]:
        fresh = [key for key, group in uploads.groups(db, ids).items() if group not in seen and group not in also]
        return list(contents.by_ids(db, fresh).values())

    def tags(model: Model, clips: list[Content]) -> list[set[str]]:
        recogniser, index = Recogniser.load(files, model), Index.open(db, files, model.parent_id or "", SOUND)
        heard = (recogniser.recognise(windows_of(index, clip), clip.timeline) for clip in clips)
        return [{new_name.get(tag.label, tag.label) for tag in each.tags} for each in heard]

    def table(rows: list) -> NDArray:
        return np.array(rows).reshape(len(rows), len(classes))

    def compared(name: str, clips: list[Content], stated: LabelSet, new_tags: list[set[str]]) -> Evidence:
        truth = table([np.fmax.reduce(window_targets(clip, stated, classes)) for clip in clips])
        both = [table([[each in row for each in classes] for row in rows]) for rows in (tags(live, clips), new_tags)]
        return Evidence(name, classes, truth, *both)

    holdout = labels.load(db, holdout=True)
    pinned = unseen(holdout.statements, also=set(uploads.groups(db, new.trained_on).values()))
    since = unseen(new.cross_fitted_tags, also=set())
    return [
        compared("the hold-out list", pinned, holdout, tags(new.model, pinned)),
        compared("new labels", since, training, [new.cross_fitted_tags[clip.id] for clip in since]),
    ]
