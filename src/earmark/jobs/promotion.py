"""Fits a recogniser on an encoder, and makes the pair live if it passes the gate."""

from earmark.jobs.backfill import backfill, embed, shortfall_text
from earmark.jobs.job import Job
from earmark.jobs.material import Material
from earmark.records.stored import Model
from earmark.serving import evidence
from earmark.serving.gate import judge
from earmark.serving.refit import Fitted, fit_recogniser
from earmark.store import labels, models, outputs, versions
from earmark.store.versions import Decision


def try_model(job: Job, encoder: Model, material: Material) -> None:
    """The archive is embedded only once the gate is passed, and until that ends the old model serves."""
    home = job.home
    with home.reading() as db:
        judged = [*material.labels.statements, *labels.load(db, holdout=True).statements]
        guessed = outputs.contents_of(db, encoder.parent_id) if encoder.parent_id else set()
        live, live_encoder = models.in_role(db, "recogniser"), models.in_role(db, "encoder")
    embed(job, encoder, only=[*judged, *guessed])
    if live and live_encoder:
        embed(job, live_encoder, only=judged)

    advance = job.progress("Fitting the recogniser", 1)
    with home.reading() as db:
        precision = home.settings.recogniser.target_precision
        fitted = fit_recogniser(
            db, home.files, encoder, material.labelled, material.labels, material.classes, precision
        )
    decision = _decide(job, fitted, live, material)
    advance(1)

    is_new = live_encoder is None or live_encoder.id != encoder.id
    if decision.action == "promoted" and is_new and (shortfall := backfill(job, encoder)):
        decision = Decision("refused", shortfall_text(shortfall), decision.comparison)
    with home.writing() as db:
        models.add(db, fitted.model, fitted.trained_on)
        models.assign(db, "last_fitted", fitted.model.id)
        models.assign(db, "next_encoder", None)
        versions.decide(db, fitted.model, decision)
    _report(job, fitted.model, decision, is_first=live is None)


def _decide(job: Job, fitted: Fitted, live: Model | None, material: Material) -> Decision:
    if live is None:
        return Decision("promoted", "It is the first model.")
    if (live.parent_id, live.facts["labels_digest"]) == (fitted.model.parent_id, material.labels.digest):
        return Decision("promoted", "Only its target precision differs from the live model's.")
    with job.home.reading() as db:
        return judge(evidence.gather(db, job.home.files, live, fitted, material.labels))


def _report(job: Job, model: Model, decision: Decision, is_first: bool) -> None:
    if decision.action == "refused":
        job.report.refused = model.id
        job.note(f"{model.id} was not made live. {decision.reason} `earmark models promote {model.id}` overrules that.")
        return
    job.report.recogniser = model.id
    if not is_first:
        job.note(f"{model.id} passed the gate. {decision.reason}")
    if unverified := model.facts["unverified"]:
        which = "any class" if unverified == model.facts["classes"] else ", ".join(unverified)
        job.note(f"Too few labelled clips could be held out to verify the scores and threshold of {which}.")
