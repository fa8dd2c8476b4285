"""What the stages of one job share, and what every job does before and after them."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from earmark.errors import EarmarkError, HomeBusyError
from earmark.ingest.items import printable
from earmark.jobs.cluster import Cluster
from earmark.progress import Progress, unreported
from earmark.records import Report, RunOutcome
from earmark.store import contents, leftovers, runs
from earmark.store.home import Home


@dataclass(frozen=True)
class Job:
    name: str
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
        self.record("running")

    def note(self, text: str) -> None:
        if text not in self.report.notes:
            self.report.notes.append(text)

    def record(self, outcome: RunOutcome, error: str | None = None) -> None:
        with self.home.writing() as db:
            runs.record(db, self.name, self.report, outcome, error)


@contextmanager
def job_in(home: Home, command: str, progress: Progress, cluster: Cluster | None = None) -> Iterator[Job]:
    with home.locked():
        with home.writing() as db:
            name = runs.begin(db, command)
        own = home.for_run(name)
        job = Job(name, own, cluster or Cluster(home.settings), progress, Report())
        try:
            leftovers.remove_retired(own)
            _tidy(own)
            with ExitStack() if cluster else job.cluster:
                job.cluster.work_in(own.files)
                yield job
            _tidy(own)
            job.record("done")
            leftovers.mark_swept(own)
        except BaseException as error:
            with suppress(EarmarkError, OSError):  # the first error is the one to show
                leftovers.sweep(own)  # first, as the disk may be full
                job.record("failed", printable(str(error)) or type(error).__name__)
                _tidy(own)
            raise
    with home.reading() as db:
        was_deleted_just_now = bool(contents.unused(db))
    if was_deleted_just_now:
        erase_deleted(home)


def erase_deleted(home: Home) -> bool:
    """False if a job is running. That job then does it: it looks again after it has let go of the lock."""
    try:
        with job_in(home, "delete", unreported):
            return True
    except HomeBusyError:
        return False


def _tidy(home: Home) -> None:
    leftovers.sweep(home)
    with home.reading() as db:
        unused = contents.unused(db)
    if unused:
        from earmark.serving.erasure import purge  # FAISS is slow to import

        purge(home, set(unused))
    if any(unused.values()):
        leftovers.remove_retired(home)
        home.forget_log()
