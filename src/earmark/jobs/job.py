"""What the stages of one job share, and what every job does before and after them."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection

from earmark.errors import EarmarkError, HomeBusyError, MissingFileError
from earmark.ingest.items import printable
from earmark.jobs.cluster import Cluster
from earmark.progress import Progress, unreported
from earmark.records import Report, RunOutcome
from earmark.store import backlog, blocks, contents, leftovers, runs
from earmark.store.backlog import Stage, Task
from earmark.store.home import Home

BRIEF = ("delete", "labels", "topics")  # commands that wait for no job, and that other jobs wait for
LONGEST_WAIT_S = 600


@dataclass(frozen=True)
class Job:
    name: str
    home: Home
    cluster: Cluster
    progress: Progress
    report: Report
    embedded: set[int] = field(default_factory=set)  # contents, by any encoder
    asked: set[Task] = field(default_factory=set)  # their marks are moved up when the job ends

    def backlog(self, db: Connection, stage: Stage, model_id: str, *lacking: ColumnElement[bool]) -> list[int]:
        """The audible contents that meet the conditions, which are always the same for one stage and model."""
        self.asked.add(task := Task(stage, model_id, contents.selection(*lacking)))
        return backlog.due(db, task)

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
    with _turn(home, command):
        with home.writing() as db:
            name = runs.begin(db, command)
        own = home.for_run(name)
        job = Job(name, own, cluster or Cluster(home.settings), progress, Report())
        try:
            with own.writing() as db:
                blocks.expire(db)
            leftovers.remove_retired(own)
            _tidy(job)
            with ExitStack() if cluster else job.cluster:
                job.cluster.work_in(own.files)
                yield job
            _settle(job)
            left = _tidy(job)
            job.record("done")
            leftovers.mark_swept(own)
        except BaseException as error:
            with suppress(EarmarkError, OSError):  # the first error is the one to show
                leftovers.sweep(own)  # first, as the disk may be full
                cause = "It was stopped." if isinstance(error, KeyboardInterrupt) else printable(str(error))
                job.record("failed", cause or type(error).__name__)
                _tidy(job)
            raise
    with home.reading() as db:
        was_deleted_just_now = bool(contents.unused(db).keys() - left)
    if was_deleted_just_now:
        erase_deleted(home)


def erase_deleted(home: Home) -> bool:
    """False if a job is running. That job then does it: it looks again after it has let go of the lock."""
    try:
        with job_in(home, "delete", unreported) as job:
            if job.report.notes:  # its tidying failed, and it has nothing else to do
                raise EarmarkError(job.report.notes[0])
            return True
    except HomeBusyError:
        return False


def _turn(home: Home, command: str) -> AbstractContextManager[object]:
    """The home's lock. A night's run is not lost to a takedown or a label edit that happens to be under way."""
    deadline = time.monotonic() + LONGEST_WAIT_S
    while True:
        stack = ExitStack()
        try:
            stack.enter_context(home.locked())
            return stack
        except HomeBusyError:
            latest = home.query(lambda db: runs.latest(db, 1)) if home.exists else []
            is_brief = any(run.command in BRIEF and run.outcome == "running" for run in latest)
            if command in BRIEF or not is_brief or time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def _settle(job: Job) -> None:
    with job.home.reading() as db:
        latest, left = backlog.unsettled(db, job.asked)
    if left:
        with job.home.writing() as db:
            backlog.settle(db, latest, left)


def _tidy(job: Job) -> set[int]:
    """Gives the contents that could not be purged, and notes why."""
    leftovers.sweep(home := job.home)
    with home.reading() as db:
        unused = contents.unused(db)
    if unused:
        from earmark.serving.erasure import purge  # FAISS is slow to import

        try:
            purge(home, set(unused))
        except MissingFileError as error:
            job.note(f"Deleted or replaced uploads are still on the disk. {error}")
            return set(unused)
        finally:
            leftovers.sweep(home)  # a purge that had to start again has left copies of shared files
    if any(unused.values()):
        leftovers.remove_retired(home)
        home.forget_log()
    return set()
