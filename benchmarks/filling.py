"""Fills a trained home with uploads that no file ever gave, as if years of nights had stored them.

Each is two seconds of one of the home's real uploads, with that one's scores and cluster, and with its vectors and
fingerprints under a little noise. Rows, Parquet files and segments are real. Audio is not: the latest uploads name a
file that does not exist, and that of the others has expired.
"""

from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection, func, insert, select, update

from earmark.jobs.job import job_in
from earmark.progress import unreported
from earmark.records import Failure
from earmark.records.stored import Model
from earmark.serving import merging, vectors
from earmark.serving.encoder import unit
from earmark.serving.fingerprints import STORED
from earmark.serving.frontend import tile_spans
from earmark.store import clusters, contents, models, outputs, queue, schema, unscreened, uploads
from earmark.store.home import Home
from earmark.store.outputs import Written
from earmark.store.uploads import Upload
from earmark.times import WHOLE, Timeline, to_samples

NIGHT = 1000  # uploads, which share their files
TIMELINE = Timeline(((0, to_samples(2)),))
JITTER = 0.3  # the noise's length, beside a unit vector
GIVEN, QUEUED, FAILED = 10, 100, 200  # one upload in so many has a topic, has an item in the queue, or has failed


@dataclass(frozen=True)
class Originals:
    ids: list[int]
    heard: list[tuple[Model, NDArray, NDArray]]  # each model's (original, window, dimension), and the windows' spans
    recogniser_id: str
    scores: pa.Table
    cluster_of: dict[int, int]


def fill(home: Home, total: int, with_audio: int) -> None:
    """Up to so many uploads. The teacher is told that it heard a full pool, so that no training is due."""
    with job_in(home, "fill", unreported) as job:
        with home.writing() as db:
            originals, stored = _originals(db, home), uploads.count(db)
            teacher = models.in_role(db, "teacher")
            facts = teacher.facts | {"pool": int(home.settings.training.pool_hours * 3600)}
            db.execute(update(schema.models).where(schema.models.c.id == teacher.id).values(facts=facts))
        for first in range(stored, total, NIGHT):
            with job.home.writing() as db:
                _add(db, job.home, originals, range(first, min(first + NIGHT, total)), total - with_audio)
        for model, _, _ in originals.heard:
            merging.merge(job.home, model.id)


def _originals(db: Connection, home: Home) -> Originals:
    real = contents.by_ids(db, contents.ids_where(db))
    ids = [key for key, content in real.items() if content.timeline.kept_s >= TIMELINE.kept_s]

    def rows_of(model: Model) -> pa.Table:
        return pa.concat_tables(outputs.read(db, home.files, [model.id], ids)).sort_by("content_id")

    heard = []
    for model, spans in (
        (models.in_role(db, "encoder"), tile_spans(TIMELINE)),
        (models.by_id(db, models.FINGERPRINT), STORED.spans(TIMELINE)),
    ):
        table = rows_of(model)
        rows = np.searchsorted(table["content_id"].to_numpy(), ids)[:, None] + np.arange(len(spans))
        heard.append((model, np.array(table["vector"].to_pylist(), np.float32)[rows], spans))
    recogniser = models.in_role(db, "recogniser")
    return Originals(ids, heard, recogniser.id, rows_of(recogniser), clusters.of_contents(db, ids))


def _add(db: Connection, home: Home, originals: Originals, numbers: range, first_with_audio: int) -> None:
    rng, failed = np.random.default_rng(numbers[0]), Failure("corrupt", "It cannot be decoded.")
    batch = [Upload(f"old-{n}", f"/old/{n}.mp4", WHOLE, error=failed) for n in numbers if n % FAILED == 1]
    numbers = [n for n in numbers if n % FAILED != 1]
    ids = db.scalar(select(func.max(schema.contents.c.id))) + 1 + np.arange(len(numbers))
    like, ids, keys = rng.integers(len(originals.ids), size=len(ids)), ids.tolist(), [rng.bytes(32).hex() for _ in ids]
    rows = [
        {"id": content_id, "key": key, "audio_file": f"audio/old/{n}.flac" if n >= first_with_audio else None}
        for n, content_id, key in zip(numbers, ids, keys, strict=True)
    ]
    same = {"status": "ok", "duration_s": TIMELINE.kept_s, "partial": False, "timeline": TIMELINE.kept}
    created_at = schema.now() - timedelta(days=0 if numbers[-1] >= first_with_audio else 365)
    db.execute(insert(schema.contents), [row | same | {"created_at": created_at} for row in rows])

    for model, windows, spans in originals.heard:
        noise = rng.standard_normal(windows[like].shape, np.float32) * JITTER / windows.shape[2] ** 0.5
        heard = {key: (own, spans) for key, own in zip(ids, unit(windows[like] + noise), strict=True)}
        vectors.commit(db, model, vectors.write(home.files, model, heard))
    scores = originals.scores.take(like).set_column(0, "content_id", pa.array(ids))
    has_class = dict(zip(ids, map(bool, scores["tags"].to_pylist()), strict=True))
    outputs.add(db, originals.recogniser_id, Written(home.files.write_table("scores", scores), has_class))
    members = sorted((originals.cluster_of.get(originals.ids[row], 0), key) for row, key in zip(like, ids, strict=True))
    for cluster_id, own in groupby(members, lambda pair: pair[0]) if originals.cluster_of else ():
        clusters.place(db, cluster_id or None, {key: 0.0 for _, key in own})

    flags = []
    for n, content_id, key, row in zip(numbers, ids, keys, like, strict=True):
        topic = f"given {originals.cluster_of.get(originals.ids[row])}" if n % GIVEN == 0 else None
        batch.append(Upload(f"old-{n}", f"/old/{n}.mp4", WHOLE, content_id=content_id, topic=topic))
        if n % QUEUED == 0:
            item = {"kind": "audit", "rule": "", "label": None, "score": 0, "severity": None, "model": None}
            flags.append(queue.Flag(upload_id=f"old-{n}", content_key=key, start_s=0, end_s=2, reason="", **item))
    uploads.put(db, batch)
    unscreened.remove(db, [upload.id for upload in batch])
    queue.add(db, flags)
