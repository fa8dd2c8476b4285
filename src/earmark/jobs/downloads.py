"""Captures URLs on the cluster."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from earmark.ingest.capture import Results, capture, crashed
from earmark.ingest.items import Item
from earmark.ingest.pacing import Download, Untried, paced
from earmark.jobs.job import Job
from earmark.records import Failure
from earmark.settings import Settings
from earmark.store.contents import Content
from earmark.store.files import Files


def capture_urls(job: Job, items: list[Item]) -> Iterator[Results]:
    """Items that are left for the next run get no result, so that they use no attempt."""
    work = partial(_capture, job.home.files, job.home.settings)
    untried: Counter[str] = Counter()
    for finished in paced(items, job.home.settings, lambda _: job.cluster.tasks(work, _crashed)):
        untried.update(result.site for _, result in finished if isinstance(result, Untried))
        yield [(item, result) for item, result in finished if not isinstance(result, Untried)]
    for site, count in untried.items():
        job.note(f"{site} keeps throttling downloads. Inputs left untried for the next run: {count:,}.")


def _capture(files: Files, settings: Settings, batch: list[Download]) -> list[Content | Failure]:
    return capture(files, settings, batch[0].items)


def _crashed(download: Download) -> list[Content | Failure]:
    return [failure for item in download.items for failure in crashed(item)]
