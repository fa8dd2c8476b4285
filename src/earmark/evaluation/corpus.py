"""The clips of an evaluation, stored once, and which of them are the same recording."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from earmark.ingest.items import Item
from earmark.ingest.samples import Pcm
from earmark.jobs.backfill import BATCH_CONTENTS, BATCH_S, embed
from earmark.jobs.cluster import batched
from earmark.jobs.ingest import ingest
from earmark.jobs.job import Job
from earmark.serving import merging
from earmark.serving.matching import Prints, stored_matches
from earmark.serving.moderation.blocking import LEAST_SCORE
from earmark.ssl.classifier import LONGEST
from earmark.ssl.excerpts import Excerpt, read_audio
from earmark.store import contents, models, uploads
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.times import to_samples


@dataclass(frozen=True)
class Corpus:
    files: Files
    sounds: dict[str, Content]  # by id, of the clips that have sound

    @classmethod
    def of(cls, job: Job, items: list[Item]) -> Corpus:
        ingest(job, items, [])
        with job.home.reading() as db:
            taken = {key: x.content_id for key, x in uploads.by_ids(db, (x.id for x in items)).items() if x.content_id}
            stored = contents.by_ids(db, set(taken.values()))
        return cls(job.home.files, {key: stored[x] for key, x in taken.items() if stored[x].audio_file})

    def audio(self, item_id: str) -> Pcm:
        if (content := self.sounds.get(item_id)) is None:
            return np.empty(0, np.int16)
        return next(read_audio(self.files, [Excerpt(content, 0, min(LONGEST, to_samples(content.timeline.kept_s)))]))

    def only(self, items: list[Item]) -> Corpus:
        return Corpus(self.files, {item.id: self.sounds[item.id] for item in items if item.id in self.sounds})


def copies_in(job: Job, corpus: Corpus) -> dict[str, set[str]]:
    """For each clip, the others that have the same bytes, or whose fingerprints match as a blocked one's must."""
    embed(job, job.home.query(lambda db: models.by_id(db, models.FINGERPRINT)))
    merging.merge(job.home, models.FINGERPRINT)
    owners: dict[Content, set[str]] = {}
    for key, content in corpus.sounds.items():
        owners.setdefault(content, set()).add(key)
    copies = {key: set(owners[content]) for key, content in corpus.sounds.items()}
    advance = job.progress("Looking for copies", len(owners))
    batches = batched(owners, lambda content: content.timeline.kept_s, BATCH_S, BATCH_CONTENTS)
    for batch, prints in job.cluster.map(partial(_dense_prints, corpus.files), batches):
        with job.home.reading() as db:
            for content, own in zip(batch, prints, strict=True):
                for match in stored_matches(db, corpus.files, own):
                    for key in owners[content] if match.score >= LEAST_SCORE else ():
                        copies[key].add(match.id)
                        copies[match.id].add(key)
        advance(len(batch))
    return {key: own - {key} for key, own in copies.items() if len(own) > 1}


def _dense_prints(files: Files, batch: list[Content]) -> list[Prints]:
    return [Prints.dense(files, content) for content in batch]
