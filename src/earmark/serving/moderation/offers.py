"""Keeps the labelling queue stocked with the clips that a model would learn most from."""

from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, exists

from earmark.ingest.samples import Floats
from earmark.serving.encoder import pool_upload
from earmark.serving.events import probability
from earmark.serving.index import UPLOAD, Index, vector_ids
from earmark.serving.moderation.listener import Listener, clip_around
from earmark.serving.recogniser import upload_margins
from earmark.serving.sampling import evenly
from earmark.store import contents, labels, outputs, queue, schema, uploads
from earmark.store.contents import Content
from earmark.store.home import Home
from earmark.store.queue import Flag
from earmark.times import Span

LOW_STOCK = 5  # items that nobody has taken up
BATCH = 25
SAMPLE = 2000  # contents that are chosen among, and the most that count as known
SAMPLE_S = 100 * 3600  # of their sound
REACH = 0.3  # of cosine; a label says 1/e as much of a clip that is this far from it
MARGIN_RANGE = 0.5  # by which the best class leads the next, where doubt has fallen to 1/e
UNSURE = 0.3  # the doubt from which an item gives it as its reason

_WAS_OFFERED = exists().where(
    schema.queue_items.c.content_key == schema.contents.c.key, schema.queue_items.c.kind == "labelling"
)


@dataclass(frozen=True)
class Candidate:
    content: Content
    span: Span
    vector: Floats
    doubt: float
    guesses: list[tuple[str, float]]  # the likeliest classes, with their scores


def top_up(home: Home) -> None:
    """A new model chooses anew."""
    with home.reading() as db:
        listener = Listener(db, home.files)
        model = listener.model.id if listener.model else listener.encoder_id
        stock = (*queue.in_queue("labelling"), queue.IS_UNTOUCHED, queue.is_free())
        is_stale = queue.count(db, *stock, schema.queue_items.c.model != model)
        if not model or (not is_stale and queue.count(db, *stock) >= LOW_STOCK):
            return
    if is_stale:
        with home.writing() as db:
            queue.drop_offers(db, model)
    if chosen := home.query(partial(_chosen, home)):
        with home.writing() as db:
            owners = uploads.by_content(db, (each.content.id for each in chosen))
            ranked = [(each, 1 - place / BATCH) for place, each in enumerate(chosen) if each.content.id in owners]
            queue.add(db, [_flag(owners[each.content.id][0].id, each, rank, model) for each, rank in ranked])


def most_telling(vectors: Floats, doubts: NDArray, known: Floats, count: int) -> list[int]:
    """Each choice is the clip that is near the most doubt that no known or chosen clip is near."""
    nearness = np.exp((vectors @ vectors.T - 1) / REACH)
    covered = np.exp(((vectors @ known.T).max(axis=1, initial=-1) - 1) / REACH)
    chosen: list[int] = []
    for _ in range(min(count, len(vectors))):
        gains = np.maximum(nearness - covered, 0) @ doubts
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, nearness[chosen[-1]])
    return chosen


def _chosen(home: Home, db: Connection) -> list[Candidate]:
    listener = Listener(db, home.files)
    sample = contents.unlabelled_sample(db, SAMPLE, None, ~_WAS_OFFERED)
    within = np.cumsum([0, *(content.timeline.kept_s for content in sample)]) < SAMPLE_S
    candidates = [_candidate(listener, *each) for each in listener.each(list(compress(sample, within)))]
    if not candidates:
        return []
    vectors = np.stack([each.vector for each in candidates])
    doubts = np.array([each.doubt for each in candidates], np.float32)
    known = _known(db, home, listener.encoder_id).reshape(-1, vectors.shape[1])
    return [candidates[row] for row in most_telling(vectors, doubts, known, BATCH)]


def _candidate(listener: Listener, content: Content, windows: Floats) -> Candidate:
    if not (recogniser := listener.recogniser):
        rows, span = clip_around(content, windows @ pool_upload(windows))
        return Candidate(content, span, pool_upload(windows[rows]), 1, [])
    margins = recogniser.svm.margins(windows)
    rows, span = clip_around(content, margins.max(axis=1))
    best = upload_margins(margins[rows])
    scores, order = probability(recogniser.calibration.logits(best)), np.argsort(-best)[:2]
    lead = best[order[0]] - best[order[1]] if len(order) > 1 else 2 * abs(best[0])
    guesses = [(recogniser.classes[column], float(scores[column])) for column in order]
    return Candidate(content, span, pool_upload(windows[rows]), float(np.exp(-lead / MARGIN_RANGE)), guesses)


def _known(db: Connection, home: Home, encoder_id: str) -> Floats:
    """The vectors of contents that are labelled or on offer."""
    offered = db.scalars(schema.contents.select().with_only_columns(schema.contents.c.id).where(_WAS_OFFERED))
    ids = sorted(outputs.contents_of(db, encoder_id, among={*labels.training_contents(db), *offered}))
    index = Index.open(db, home.files, encoder_id, UPLOAD)
    return np.array([index.fetch(vector_ids(ids[row]))[0] for row in evenly(len(ids), SAMPLE)], np.float32)


def _flag(upload_id: str, chosen: Candidate, rank: float, model: str) -> Flag:
    guesses = ", ".join(f"{name} {score:.2f}" for name, score in chosen.guesses)
    reason = "The model is unsure of it." if guesses and chosen.doubt > UNSURE else "Little like it is labelled yet."
    reason += f" Its guesses: {guesses}." if guesses else ""
    return Flag(
        upload_id=upload_id,
        content_key=chosen.content.key,
        kind="labelling",
        start_s=chosen.span.start_s,
        end_s=chosen.span.end_s,
        reason=reason,
        label=chosen.guesses[0][0] if chosen.guesses else None,
        score=round(rank, 4),
        model=model,
        state="open",
    )
