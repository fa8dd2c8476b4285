"""Lets stored audio and old models expire, and reads expired audio again where its file is still there."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from earmark.ingest.capture import capture, crashed
from earmark.ingest.items import Item
from earmark.ingest.stamps import patient_stamp_of
from earmark.jobs.cluster import batched
from earmark.jobs.job import Job
from earmark.store import contents, leftovers, models, retention, uploads
from earmark.store.contents import Content
from earmark.store.schema import now

BATCH_S = 1800
BATCH_CONTENTS = 64


def expire(job: Job) -> None:
    days = job.home.settings.retention
    with job.home.writing() as db:
        # A waiting encoder has yet to hear the audio.
        encoder = models.in_role(db, "next_encoder") or models.in_role(db, "encoder")
        if days.audio_days is not None and encoder:
            before = now() - timedelta(days.audio_days)
            job.report.expired_audio += retention.expire_audio(db, before, encoder.id, job.home.settings.speech)
        if days.model_days is not None:
            job.report.expired_models += retention.expire_models(db, now() - timedelta(days.model_days))


def expire_again(job: Job, encoder_id: str, ids: Iterable[int]) -> None:
    """So that a backfill never needs room for all the audio that has expired."""
    if (days := job.home.settings.retention.audio_days) is not None:
        with job.home.writing() as db:
            retention.expire_audio(db, now() - timedelta(days), encoder_id, job.home.settings.speech, among=ids)
            names = leftovers.retired(db)
        job.home.files.remove_all(name for name in names if name.startswith(f"audio/{job.name}/"))


def restore(job: Job, expired: list[Content]) -> list[Content]:
    """Those whose files still give the same sound, with their audio stored again. Nothing is downloaded."""
    with job.home.reading() as db:
        owners = uploads.by_content(db, (content.id for content in expired))
    wanted: dict[str, tuple[Item, Content]] = {}
    for content in expired:
        for upload in owners.get(content.id, []):
            if upload.stamp and patient_stamp_of(Path(upload.source)):
                wanted[upload.id] = Item(upload.id, upload.source, upload.crop), content
                break
    items = (item for item, _ in wanted.values())
    batches = batched(items, lambda item: wanted[item.id][1].duration_s, BATCH_S, BATCH_CONTENTS)
    restored = []
    for batch, results in job.cluster.map(partial(capture, job.home.files, job.home.settings), batches, crashed):
        with job.home.writing() as db:
            for content, read in zip((wanted[item.id][1] for item in batch), results, strict=True):
                if isinstance(read, Content) and (read.key, read.timeline) == (content.key, content.timeline):
                    assert read.audio_file
                    contents.restore(db, content.id, read.audio_file)
                    restored.append(replace(content, audio_file=read.audio_file))
    return restored
