"""The index stage: embeds what is new, tries a new encoder or recogniser if one is due, tags, and fills the queue."""

from earmark.jobs.backfill import backfill, embed, shortfall_text, tag
from earmark.jobs.discovery import follow
from earmark.jobs.job import Job
from earmark.jobs.material import Material
from earmark.jobs.retention import expire
from earmark.jobs.screening import fill_queue
from earmark.jobs.topics import refit
from earmark.serving import merging, vectors
from earmark.serving.encoder import ONNX_PART
from earmark.store import contents, models


def index(job: Job, material: Material, rebuild: bool = False) -> None:
    """Speech comes after the queue has been filled once, so that what is heard does not wait for what is said."""
    index_sound(job, material, rebuild)
    if job.home.settings.speech and job.home.query(lambda db: models.in_role(db, "encoder")):
        from earmark.jobs.speech import transcribe  # speech costs nothing while it is off

        with job.timed("speech"):
            transcribe(job)
            refit(job)
            fill_queue(job)
            expire(job)
    with job.timed("index"):
        follow(job)


def index_sound(job: Job, material: Material, rebuild: bool = False) -> None:
    learn_and_tag(job, material, rebuild)
    with job.timed("index"):
        fill_queue(job)
        expire(job)


def learn_and_tag(job: Job, material: Material, rebuild: bool = False) -> None:
    with job.timed("index"):
        _prepare_encoder_zero(job)
        with job.home.reading() as db:
            live, waiting = models.in_role(db, "encoder"), models.in_role(db, "next_encoder")
            recogniser, pinned = models.in_role(db, "recogniser"), models.in_role(db, "pinned")
            rebuilt = [x for kind in vectors.SPACES for x in models.ids_of_kind(db, kind)] if rebuild else []
        for encoder_id in rebuilt:
            merging.rebuild(job.home, encoder_id)
            job.report.rebuilt_index = True

        if pinned:
            job.note(f"{pinned.id} is pinned, so no new model is made. `earmark models release` ends that.")
        elif recogniser and not material.classes:
            job.note(f"No labels are left to learn from, so {recogniser.id} stays live.")
        elif material.classes and (chosen := waiting or live) and (waiting or _is_recogniser_due(job, material)):
            from earmark.jobs.promotion import try_model  # scikit-learn is slow to import

            try_model(job, chosen, material)
        elif waiting:
            if shortfall := backfill(job, waiting):
                job.note(f"{waiting.id} is live, and search now misses some uploads. {shortfall_text(shortfall)}")
            with job.home.writing() as db:
                models.assign(db, "encoder", waiting.id)
                models.assign(db, "next_encoder", None)
        catch_up(job)


def catch_up(job: Job) -> None:
    """Embeds and tags what the live encoder has not. Its earlier recognisers' scores wait for `rescore`."""
    with job.home.writing() as db:
        models.assign(db, "backfilled", None)
        encoder, recogniser = models.in_role(db, "encoder"), models.in_role(db, "recogniser")
        fingerprint = models.by_id(db, models.FINGERPRINT)
    for model in filter(None, (encoder, fingerprint)):
        embed(job, model)
        merging.merge(job.home, model.id)
    refit(job)
    if encoder and recogniser:
        with job.home.reading() as db:
            lacking = contents.has_output([encoder.id]), ~contents.has_output(models.children(db, encoder.id))
            untagged = job.backlog(db, "tag", encoder.id, *lacking)
        tag(job, recogniser, untagged)


def _is_recogniser_due(job: Job, material: Material) -> bool:
    with job.home.reading() as db:
        last = models.in_role(db, "recogniser") and models.in_role(db, "last_fitted")
    wanted = material.labels.digest, job.home.settings.recogniser.target_precision
    return not last or (last.facts["labels_digest"], last.facts["target_precision"]) != wanted


def _prepare_encoder_zero(job: Job) -> None:
    """Until a student is trained, the encoder is its frozen trunk."""
    trunk = job.home.settings.trunk
    with job.home.reading() as db:
        encoder = models.in_role(db, "next_encoder") or models.in_role(db, "encoder")
        has_recogniser = models.in_role(db, "recogniser")
        if has_recogniser or (encoder and (encoder.parent_id or encoder.facts["trunk"] == trunk)):
            return
        if not contents.any_audible(db):
            return
    from earmark.ssl.student import encoder_zero, export  # only now is torch needed

    advance = job.progress("Preparing the encoder", 1)
    encoder = models.write(job.home.files, "encoder", {ONNX_PART: export(encoder_zero(trunk))}, {"trunk": trunk}, None)
    with job.home.writing() as db:
        models.add(db, encoder)
        models.assign(db, "next_encoder", encoder.id)
    advance(1)
    job.report.encoder = encoder.id
