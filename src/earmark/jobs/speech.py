"""The speech stage: transcribes what has not been heard for speech, and indexes the transcripts' passages."""

from functools import partial
from typing import Literal

from sqlalchemy import Connection

from earmark.errors import EarmarkError
from earmark.jobs.batches import committed, pages
from earmark.jobs.cluster import batched
from earmark.jobs.job import Job
from earmark.progress import Advance
from earmark.records.stored import Model
from earmark.serving import merging, vectors
from earmark.serving.speech import hearing
from earmark.store import contents, models, schema, tallies, transcripts, uploads
from earmark.store.contents import Content
from earmark.store.outputs import Written
from earmark.store.transcripts import Transcripts

BATCH_S = 400  # of audio; a job that is stopped loses no more than a batch for each worker
BATCH_CONTENTS = 48
EMBEDDED_UTTERANCES = 1000  # in a batch
PAGE = 2000  # contents held in memory at a time


def transcribe(job: Job) -> None:
    """Transcripts stay when the Whisper model changes. A new sentence model goes live once it has read them all."""
    wanted = job.home.settings.transcription
    whisper, sentences = _prepared(job, "transcriber", wanted.model), _prepared(job, "sentences", wanted.sentence_model)
    if wanted.language not in (None, *whisper.facts["languages"]):
        known = ", ".join(whisper.facts["languages"])
        raise EarmarkError(f'transcription.language is "{wanted.language}", and {wanted.model} knows: {known}.')
    with job.home.writing() as db:
        is_first = models.in_role(db, "transcriber") is None
        expired = tallies.of_kind(db, "without_audio")["ok"] if is_first else 0
        models.assign(db, "transcriber", whisper.id)
        models.assign(db, "sentences", (models.in_role(db, "sentences") or sentences).id)
    with job.home.reading() as db:
        unheard = job.backlog(
            db, "transcribe", whisper.id, contents.HAS_AUDIO, ~transcripts.exist(schema.contents.c.id)
        )
    if expired:
        job.note(f"Recordings that get no transcript, as their audio has expired: {expired:,}.")
    for page, advance in pages(job, "Transcribing", unheard, PAGE):
        _transcribe_page(job, whisper, page, advance)
    _embed(job, sentences)
    with job.home.writing() as db:
        models.supersede(db, "sentences", sentences.id)
    merging.merge(job.home, sentences.id)


def _transcribe_page(job: Job, model: Model, page: list[Content], advance: Advance) -> None:
    def crashed(content: Content) -> tuple[Written, Transcripts]:
        """It is stored as one without words, so that no later night stops at it."""
        owners = job.home.query(lambda db: uploads.by_content(db, [content.id]))
        for upload in owners.get(content.id, [])[:1]:
            job.note(f"{upload.id} has no transcript: it killed the worker that transcribed it, twice.")
        return transcripts.write(job.home.files, {content.id: []}), {content.id: []}

    def commit(db: Connection, result: tuple[Written, Transcripts]) -> set[int]:
        return transcripts.commit(db, model.id, *result)

    work = partial(hearing.transcribe, job.home.files, model, job.home.settings.transcription.language)
    for batch, (_, heard) in committed(job, work, commit, page, (BATCH_S, BATCH_CONTENTS), advance, crashed):
        job.report.heard_for_speech += len(batch)
        job.report.transcribed += sum(map(bool, heard.values()))


def _embed(job: Job, model: Model) -> None:
    lacking = transcripts.exist(schema.contents.c.id, with_words=True), ~contents.has_output([model.id])
    while ids := job.home.query(lambda db: job.backlog(db, "embed", model.id, *lacking)):
        for page, advance in pages(job, "Indexing transcripts", ids, PAGE):
            with job.home.reading() as db:
                said = transcripts.load(db, job.home.files, (content.id for content in page))
            batches = batched(said.items(), lambda pair: len(pair[1]), EMBEDDED_UTTERANCES, PAGE)
            for batch, embedded in job.cluster.map(partial(hearing.embed, job.home.files, model), batches):
                with job.home.writing() as db:
                    vectors.commit(db, model, embedded)
                advance(len(batch))


def _prepared(job: Job, kind: Literal["transcriber", "sentences"], name: str) -> Model:
    if model := job.home.query(lambda db: models.with_fact(db, kind, "name", name)):
        return model
    from earmark.ssl import converting  # only now is torch needed

    advance = job.progress(f"Preparing {name}", 1)
    parts, facts = (converting.transcriber if kind == "transcriber" else converting.sentences)(name)
    model = models.write(job.home.files, kind, parts, facts, None)
    with job.home.writing() as db:
        models.add(db, model)
    advance(1)
    return model
