"""Brings stored contents up to a model, a batch at a time: vectors on the cluster, and scores from those vectors."""

from collections.abc import Iterable, Iterator
from functools import partial

from sqlalchemy import Connection

from earmark.jobs import tag_rates
from earmark.jobs.batches import committed, pages
from earmark.jobs.job import Job
from earmark.jobs.retention import expire_again, restore
from earmark.progress import Advance
from earmark.records.stored import Model
from earmark.serving import vectors
from earmark.serving.index import SOUND, Index
from earmark.serving.recogniser import Recogniser
from earmark.store import contents, models, outputs, scores, unscreened, uploads
from earmark.store.contents import Content
from earmark.store.models import FINGERPRINT
from earmark.store.scores import Heard

BATCH_S = 900
BATCH_CONTENTS = 200
EMBEDDED_PAGE = 5000  # contents held in memory at a time
RESTORED_PAGE = 500  # contents whose expired audio is on the disk again at a time
SCORED_PAGE = 1000  # contents in a file of scores


def embed(job: Job, encoder: Model, only: Iterable[int] | None = None) -> None:
    """Contents whose audio has expired are left out."""
    with job.home.reading() as db:
        if only is None:
            ids = job.backlog(db, "embed", encoder.id, contents.HAS_AUDIO, ~contents.has_output([encoder.id]))
        else:
            ids = sorted(set(only) - outputs.contents_of(db, encoder.id, among=only))
    for page, advance in pages(job, "Fingerprinting" if encoder.id == FINGERPRINT else "Indexing", ids, EMBEDDED_PAGE):
        _embed_page(job, encoder, [content for content in page if content.audio_file], advance)


def backfill(job: Job, encoder: Model) -> int:
    """Embeds all, reading expired audio again. Gives how many uploads would leave the index if it went live."""
    with job.home.writing() as db:
        models.assign(db, "backfilled", encoder.id)
    embed(job, encoder)
    with job.home.reading() as db:
        expired = contents.ids_where(db, contents.IS_EXPIRED, ~contents.has_output([encoder.id]))
    for page, advance in pages(job, "Indexing expired audio", expired, RESTORED_PAGE):
        restored = restore(job, page)
        _embed_page(job, encoder, restored, advance)
        expire_again(job, encoder.id, [content.id for content in restored])
        advance(len(page) - len(restored))
    with job.home.reading() as db:
        live, lacking = models.in_role(db, "encoder"), set(expired) - outputs.contents_of(db, encoder.id, expired)
        return sum(map(len, uploads.by_content(db, outputs.contents_of(db, live.id, lacking)).values())) if live else 0


def shortfall_text(count: int) -> str:
    return f"Uploads that its encoder cannot index, as their audio has expired and their files are gone: {count:,}."


def _embed_page(job: Job, encoder: Model, page: list[Content], advance: Advance) -> None:
    def commit(db: Connection, embedded: vectors.Embedded) -> set[int]:
        taken = vectors.commit(db, encoder, embedded)
        if encoder.id == FINGERPRINT and not taken:  # only now can they be compared with the block list
            owners = uploads.by_content(db, embedded.vectors.contents)
            unscreened.add_new(db, [upload.id for own in owners.values() for upload in own])
        return taken

    work = partial(vectors.embed, job.home.files, encoder)
    for batch, _ in committed(job, work, commit, page, (BATCH_S, BATCH_CONTENTS), advance):
        if encoder.id == FINGERPRINT:
            job.report.fingerprinted += len(batch)
        else:
            job.embedded.update(content.id for content in batch)
            job.report.indexed = len(job.embedded)


def tag(job: Job, model: Model, ids: list[int]) -> None:
    for heard in scored_pages(job, model, ids):
        with job.home.reading() as db:
            before = scores.among(db, heard)
        store_scores(job, model, heard)
        tag_rates.count(job, [each for content_id, each in heard.items() if content_id not in before])
    tag_rates.compare(job)


def scored_pages(job: Job, model: Model, ids: list[int]) -> Iterator[dict[int, Heard]]:
    """What a recogniser hears in embedded contents, without touching audio."""
    home = job.home
    recogniser = Recogniser.load(home.files, model)
    with home.reading() as db:
        sound = Index.open(db, home.files, model.parent_id or "", SOUND)
    for page, advance in pages(job, "Tagging", ids, SCORED_PAGE):
        yield {each.id: recogniser.recognise(vectors.windows_of(sound, each), each.timeline) for each in page}
        advance(len(page))


def store_scores(job: Job, model: Model, heard: dict[int, Heard]) -> None:
    written = scores.write(job.home.files, heard)
    with job.home.writing() as db:
        scores.commit(db, job.home.files, model.id, written)
    job.report.tagged += len(heard)
