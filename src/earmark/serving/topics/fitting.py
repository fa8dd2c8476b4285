"""Fits a topic lookup, in seconds, from the vectors in the index."""

import numpy as np
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.records.stored import Model
from earmark.serving import vectors
from earmark.serving.index import vector_ids
from earmark.serving.topics.description import VIEWS, Describer, Parts, centred, centres_of, joined, stacked
from earmark.serving.topics.electorate import Electorate
from earmark.serving.topics.lookup import MOST_PARTS, saved
from earmark.serving.topics.spreading import Stated, ballots_of, named_seeds, worth_of
from earmark.store import models, uploads
from earmark.store.home import Home

MOST_VOTERS = 4000  # parts of labelled uploads, and as many of the pool; but each upload has at least one


def fit_lookup(db: Connection, home: Home, voters: Electorate) -> tuple[Model, vectors.Embedded]:
    """Its files are written, but not yet committed."""
    describer = Describer.live(db, home)
    parts: dict[int, Parts] = {}
    for some in (voters.stated, voters.pool):
        parts |= describer.stored(db, home.files, some, np.clip(MOST_VOTERS // max(1, len(some)), 1, MOST_PARTS))
    choices = sorted(set(voters.stated.values()))
    number, groups = {choice: n for n, choice in enumerate(choices)}, uploads.groups(db, parts)
    owners = [key for key, own in parts.items() for _ in own.spans]
    stated = Stated(
        np.array([number[voters.stated[key]] for key in owners if key in voters.stated]),
        np.array([groups[key] for key in owners]),
    )

    views = stacked(parts.values())
    views = centred(views, centres := centres_of(views))
    worth = worth_of(views, stated)
    topic_vectors = joined(views, worth)
    hints = None
    if worth[-1] > 0.5 and voters.kind == "given":
        hints = named_seeds(views[-1], _meanings(db, home, describer, choices), stated)
    ids = np.concatenate([vector_ids(key, len(own.spans)) for key, own in parts.items()])
    ballots = ballots_of(ids, topic_vectors, stated, len(choices), hints)

    facts = {
        "digest": voters.digest,
        "kind": voters.kind,
        "encoder": describer.encoder_id,
        "sentences": describer.sentences_id,
        "choices": choices,
        "worth": dict(zip(VIEWS, worth, strict=True)),
    }
    model = models.write(home.files, "topics", saved(describer, centres, ballots), facts, None)
    by_upload = np.split(topic_vectors, np.cumsum([len(own.spans) for own in parts.values()])[:-1])
    heard = {key: (own, parts[key].spans) for key, own in zip(parts, by_upload, strict=True)}
    return model, vectors.write(home.files, model, heard)


def _meanings(db: Connection, home: Home, describer: Describer, choices: list[tuple[str, ...]]) -> Floats:
    from earmark.serving.speech.sentences import Sentences

    sentences = Sentences.load(home.files, models.by_id(db, describer.sentences_id))
    return sentences.embed([", ".join(choice).replace("_", " ") for choice in choices])
