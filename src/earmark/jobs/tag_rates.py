"""How often a run gave each tag, beside earlier runs. A jump means new traffic, or a model that has gone wrong."""

import math
from collections import Counter

from earmark.jobs.job import Job
from earmark.records import Report, TagRate
from earmark.store import runs
from earmark.store.scores import Heard

EARLIER_RUNS = 14  # that tagged something new
RUNS_SEARCHED = 1000
UNUSUAL_FACTOR = 2
UNUSUAL_DEVIATIONS = 4
LEAST_SURPRISE = 5  # recordings; one tag in a quiet night is no news


def count(job: Job, new: list[Heard]) -> None:
    """Adds recordings that were tagged for the first time."""
    report = job.report
    tagged = Counter({name: each.tagged for name, each in report.tag_rates.items()})
    for heard in new:
        tagged.update(dict.fromkeys(heard.scores, 0) | {tag.label: 1 for tag in heard.tags})
    report.newly_tagged += len(new)
    report.tag_rates = {name: TagRate(n, round(n / report.newly_tagged, 4), None, False) for name, n in tagged.items()}


def compare(job: Job) -> None:
    if not (report := job.report).newly_tagged:
        return
    with job.home.reading() as db:
        earlier = [run.report for run in runs.latest(db, RUNS_SEARCHED) if run.id != job.name]
    for name in report.tag_rates:
        rate = report.tag_rates[name] = _beside(report, [x for x in earlier if name in x.tag_rates], name)
        if rate.is_unusual:
            job.note(f"{rate.rate:.1%} of the new recordings have the tag {name}, against {rate.usual:.1%} before.")


def _beside(report: Report, earlier: list[Report], name: str) -> TagRate:
    """A rate is unusual if it has doubled or halved, by more than chance would have it."""
    own, earlier = report.tag_rates[name], earlier[-EARLIER_RUNS:]
    if not earlier:
        return own
    tagged, total = sum(each.tag_rates[name].tagged for each in earlier), sum(each.newly_tagged for each in earlier)
    usual, pooled = tagged / total, (tagged + own.tagged) / (total + report.newly_tagged)
    deviation = math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / report.newly_tagged))
    low, high = sorted([own.rate, usual])
    surprise = (high - low) * report.newly_tagged
    is_unusual = (
        high >= UNUSUAL_FACTOR * low and high - low > UNUSUAL_DEVIATIONS * deviation and surprise >= LEAST_SURPRISE
    )
    return TagRate(own.tagged, own.rate, round(usual, 4), is_unusual)
