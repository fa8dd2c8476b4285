"""The index stage: embeds what is new, refits the recogniser if its labels changed, and tags."""

from collections.abc import Iterator
from functools import partial

from earmark.jobs.cluster import batched
from earmark.jobs.job import Job
from earmark.jobs.material import Material
from earmark.progress import Advance
from earmark.serving import vectors
from earmark.serving.encoder import ONNX_PART
from earmark.serving.index import SOUND, Index
from earmark.serving.recogniser import Recogniser
from earmark.store import contents, models, scores
from earmark.store.contents import Content
from earmark.store.database import in_batches
from earmark.store.models import Model

BATCH_S = 900
BATCH_CONTENTS = 200
PAGE = 5000  # contents held in memory at a time
SCORED_PER_FILE = 1000


def index(job: Job, material: Material, rebuild: bool = False) -> None:
    """A new encoder goes live only when all is embedded and its recogniser is fitted; until then the old one serves."""
    with job.timed("index"):
        if (encoder := _wanted_encoder(job)) is None:
            return
        if rebuild:
            vectors.rebuild(job.home, encoder.id)
            job.note("The index was rebuilt from the stored vectors.")
        _embed(job, encoder)
        vectors.merge(job.home, encoder.id)
        if recogniser := _go_live(job, encoder, material):
            _tag(job, encoder, recogniser)


def _wanted_encoder(job: Job) -> Model | None:
    trunk = job.home.settings.trunk
    with job.home.reading() as db:
        encoder = models.in_role(db, "next_encoder") or models.in_role(db, "encoder")
        if (encoder and (encoder.parent_id or encoder.facts["trunk"] == trunk)) or not contents.any_audible(db):
            return encoder
    from earmark.ssl.student import encoder_zero, export  # only now is torch needed

    advance = job.progress("Preparing the encoder", 1)
    encoder = models.write(job.home.files, "encoder", {ONNX_PART: export(encoder_zero(trunk))}, {"trunk": trunk}, None)
    with job.home.writing() as db:
        models.add(db, encoder, "next_encoder")
    advance(1)
    job.report.encoder = encoder.id
    return encoder


def _embed(job: Job, encoder: Model) -> None:
    home = job.home
    for page, advance in _pending(job, "Indexing", [encoder.id], PAGE):
        batches = batched(page, lambda content: content.timeline.kept_s, BATCH_S, BATCH_CONTENTS)
        for batch, embedded in job.cluster.map(partial(vectors.embed, home.files, encoder), batches):
            with home.writing() as db:
                vectors.commit(db, encoder, embedded)
            job.report.indexed += len(batch)
            advance(len(batch))


def _go_live(job: Job, encoder: Model, material: Material) -> Model | None:
    """Makes the encoder live, with a recogniser for today's labels if any can be learnt."""
    with job.home.reading() as db:
        recogniser = models.in_role(db, "recogniser")
        if recogniser and recogniser.parent_id != encoder.id:
            recogniser = None
        if material.classes and (not recogniser or recogniser.facts["labels_digest"] != material.labels.digest):
            from earmark.serving.refit import fit_recogniser  # scikit-learn is slow to import

            advance = job.progress("Fitting the recogniser", 1)
            recogniser = fit_recogniser(
                db, job.home.files, encoder, material.labelled, material.labels, material.classes
            )
            advance(1)
            job.report.recogniser = recogniser.id
            if unverified := recogniser.facts["unverified"]:
                which = "all classes" if unverified == material.classes else ", ".join(unverified)
                job.note(f"Too few labelled clips could be held out to verify the scores of {which}.")
    with job.home.writing() as db:
        models.assign(db, "next_encoder", None)
        models.assign(db, "encoder", encoder.id)
        if recogniser:
            models.add(db, recogniser, "recogniser", material.labels.statements)
        else:
            models.assign(db, "recogniser", None)
    return recogniser


def _tag(job: Job, encoder: Model, model: Model) -> None:
    home = job.home
    recogniser = Recogniser.load(home.files, model)
    with home.reading() as db:
        current = models.children(db, encoder.id)
        sound = Index.open(db, home.files, encoder.id, SOUND)
    for page, advance in _pending(job, "Tagging", current, SCORED_PER_FILE):
        heard = {each.id: recogniser.recognise(vectors.windows_of(sound, each), each.timeline) for each in page}
        written = scores.write(home.files, heard)
        with home.writing() as db:
            scores.commit(db, model.id, written)
        job.report.tagged += len(heard)
        advance(len(heard))


def _pending(job: Job, title: str, model_ids: list[str], size: int) -> Iterator[tuple[list[Content], Advance]]:
    """Pages of the contents that lack those models' output."""
    with job.home.reading() as db:
        ids = contents.ids_without_output(db, model_ids)
    if not ids:
        return
    advance = job.progress(title, len(ids))
    for some in in_batches(ids, size):
        with job.home.reading() as db:
            page = list(contents.by_ids(db, some).values())
        yield page, advance
