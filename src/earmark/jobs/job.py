"""What the stages of one job share."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from earmark.jobs.cluster import Cluster
from earmark.progress import Progress
from earmark.records import Report
from earmark.store.home import Home


@dataclass(frozen=True)
class Job:
    home: Home
    cluster: Cluster
    progress: Progress
    report: Report
    embedded: set[int] = field(default_factory=set)  # contents, by any encoder

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.report.seconds[stage] = round(self.report.seconds.get(stage, 0) + time.monotonic() - start, 2)

    def note(self, text: str) -> None:
        if text not in self.report.notes:
            self.report.notes.append(text)


@contextmanager
def job_in(home: Home, progress: Progress, cluster: Cluster | None = None) -> Iterator[Job]:
    with home.job(), ExitStack() as stack:
        yield Job(home, cluster or stack.enter_context(Cluster(home.settings)), progress, Report())
