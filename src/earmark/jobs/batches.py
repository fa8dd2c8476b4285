"""Takes a stage through stored contents: a page at a time from the catalogue, and a batch at a time to a commit."""

from collections.abc import Callable, Iterator

from sqlalchemy import Connection

from earmark.jobs.cluster import batched
from earmark.jobs.job import Job
from earmark.progress import Advance
from earmark.store import contents
from earmark.store.contents import Content
from earmark.store.database import in_batches


def pages(job: Job, title: str, ids: list[int], size: int) -> Iterator[tuple[list[Content], Advance]]:
    if not ids:
        return
    advance = job.progress(title, len(ids))
    for some in in_batches(ids, size):
        with job.home.reading() as db:
            page = list(contents.by_ids(db, some).values())
        yield page, advance


def committed[R](
    job: Job,
    work: Callable[[list[Content]], R],
    commit: Callable[[Connection, R], set[int]],
    page: list[Content],
    limits: tuple[float, int],
    advance: Advance,
    crashed: Callable[[Content], R] | None = None,
) -> Iterator[tuple[list[Content], R]]:
    """Each batch with its result, once that is committed. The limits are a batch's seconds and contents.

    A commit is refused by giving the contents that a server has done meanwhile. The others are then done again.
    """
    while page:
        batches, page = batched(page, lambda content: content.timeline.kept_s, *limits), []
        for batch, result in job.cluster.map(work, batches, crashed):
            with job.home.writing() as db:
                taken = commit(db, result)
            advance(len(taken or batch))
            if taken:
                page += [content for content in batch if content.id not in taken]
            else:
                yield batch, result
