"""Choosing the live model by hand, and applying it to old uploads."""

from collections import Counter
from dataclasses import replace
from datetime import datetime

from earmark.errors import EarmarkError
from earmark.jobs.backfill import backfill, scored_pages, shortfall_text, store_scores
from earmark.jobs.index import catch_up, learn_and_tag
from earmark.jobs.job import Job
from earmark.jobs.material import gather
from earmark.jobs.screening import fill_queue, screen_again, would_flag
from earmark.records import Rescored
from earmark.records.stored import Model
from earmark.store import contents, models, scores, versions
from earmark.store.versions import Decision


def promote(job: Job, model_id: str) -> None:
    _make_live(job, model_id, Decision("promoted", "It was promoted by hand."))


def roll_back(job: Job, model_id: str | None) -> None:
    with job.home.reading() as db:
        if not (model_id := model_id or versions.previous(db)):
            raise EarmarkError("There is no earlier model to go back to. `earmark models` lists them.")
    _make_live(job, model_id, Decision("restored", "It was rolled back to."))
    job.note(f"{model_id} stays live until `earmark models release`.")


def _make_live(job: Job, model_id: str, decision: Decision) -> None:
    """Uploads that came while its encoder was not live are embedded first, so that all stay searchable."""
    with job.timed("index"):
        with job.home.reading() as db:
            if (model := models.by_id(db, model_id)).kind != "recogniser":
                raise EarmarkError(f"{model_id} cannot be live on its own. Name a recogniser from `earmark models`.")
            encoder = models.by_id(db, model.parent_id)
        if shortfall := backfill(job, encoder):
            job.note(f"With {model.id} live, search misses some uploads. {shortfall_text(shortfall)}")
        with job.home.writing() as db:
            versions.decide(db, model, decision)
        job.report.recogniser = model.id
        catch_up(job)
        fill_queue(job)


def rescore(job: Job, since: datetime | None, dry_run: bool) -> Rescored:
    """Labels that have changed reach the recogniser first, except in a dry run, which changes nothing."""
    material = gather(job)
    if not dry_run:
        learn_and_tag(job, material)
    if (model := job.home.query(lambda db: models.in_role(db, "recogniser"))) is None:
        if all(rule.tag for rule in job.home.settings.rules):
            raise EarmarkError("There is no model to rescore with. Add labels with `earmark run --labeled SEED`.")
        flagged = would_flag(job, None, since) if dry_run else screen_again(job, since)
        return Rescored(None, 0, 0, {}, {}, flagged, dry_run, job.report.notes)
    with job.home.reading() as db:
        last = models.in_role(db, "last_fitted") or model
        lacking = contents.has_output([model.parent_id or ""]), ~contents.has_output([model.id])
        stale = contents.ids_where(db, *lacking, *([contents.uploaded_since(since)] if since else []))
    if dry_run and last.facts["labels_digest"] != material.labels.digest:
        job.note("The labels have changed since the recogniser was fitted. A real rescore refits it first.")
    rescored = _rescored(job, model, stale, dry_run)
    return replace(rescored, flagged=would_flag(job, model, since) if dry_run else screen_again(job, since))


def _rescored(job: Job, model: Model, ids: list[int], dry_run: bool) -> Rescored:
    gained: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    changed = 0
    for heard in scored_pages(job, model, ids):
        with job.home.reading() as db:
            before = scores.load(db, job.home.files, heard)
        for content_id, now in heard.items():
            old, new = ({tag.label for tag in each.tags} for each in (before.get(content_id, scores.Heard()), now))
            gained.update(new - old)
            lost.update(old - new)
            changed += old != new
        if not dry_run:
            store_scores(job, model, heard)
    return Rescored(model.id, len(ids), changed, dict(gained), dict(lost), 0, dry_run, job.report.notes)
