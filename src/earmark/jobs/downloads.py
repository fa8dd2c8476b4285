"""Captures URLs on the cluster."""

from collections.abc import Iterator
from functools import partial

from earmark.ingest.capture import Results, capture, crashed
from earmark.ingest.items import Item
from earmark.jobs.job import Job


def capture_urls(job: Job, items: list[Item]) -> Iterator[Results]:
    work = partial(capture, job.home.files, job.home.settings)
    for batch, captured in job.cluster.map(work, ([item] for item in items), crashed):
        yield list(zip(batch, captured, strict=True))
