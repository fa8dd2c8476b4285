"""The last stage: fills the moderation queue, and tells the webhook."""

from datetime import datetime
from itertools import repeat

from earmark.jobs.backfill import SCORED_PAGE, scored_pages
from earmark.jobs.job import Job
from earmark.records.stored import Model
from earmark.serving.moderation import blocking
from earmark.serving.moderation.rules import why_idle
from earmark.serving.moderation.screening import rule_flags, screen
from earmark.serving.moderation.webhook import deliver
from earmark.store import announcements, contents, models, outputs, queue, unscreened, uploads
from earmark.store.database import in_batches
from earmark.store.scores import Heard


def fill_queue(job: Job) -> None:
    home = job.home
    job.report.flagged += blocking.search_for_copies(home)
    job.report.flagged += (flagged := screen(home, home.query(unscreened.listed)))
    problem = deliver(home)
    _note_idle_rules(job)
    with home.reading() as db:
        if flagged and (overflow := queue.count(db, *queue.in_queue("moderation", "overflow"))):
            job.note(f"Items held back by daily caps: {overflow:,}. `earmark queue --state overflow` lists them.")
        if problem:
            job.note(f"Items that wait for the webhook, as {problem}: {announcements.count(db):,}.")


def screen_again(job: Job, since: datetime | None) -> int:
    """Applies today's rules to stored uploads. Gives the number of items that this job has made."""
    with job.home.writing() as db:
        unscreened.add(db, *uploads.stored_between(since))
    fill_queue(job)
    return job.report.flagged


def would_flag(job: Job, model: Model | None, since: datetime | None) -> int:
    if not job.home.settings.rules:
        return 0
    _note_idle_rules(job)
    is_recent = uploads.stored_between(since)
    with job.home.reading() as db:
        encoder_id = models.all_roles(db).get("encoder", "")
        ids = sorted(outputs.contents_of(db, encoder_id, among=uploads.content_ids(db, None, *is_recent)))
    count, scored = 0, scored_pages(job, model, ids) if model else repeat(dict[int, Heard]())
    for heard, page in zip(scored, in_batches(ids, SCORED_PAGE), strict=False):
        with job.home.reading() as db:
            stored, owners = contents.by_ids(db, page), uploads.by_content(db, page, *is_recent)
            batch = [(upload.id, stored[content_id]) for content_id, own in owners.items() for upload in own]
            count += len(queue.unknown(db, rule_flags(db, job.home, batch, heard)))
    return count


def _note_idle_rules(job: Job) -> None:
    with job.home.reading() as db:
        for name, cause in why_idle(db, job.home.settings).items():
            job.note(f'The rule "{name}" cannot fire: {cause}.')
