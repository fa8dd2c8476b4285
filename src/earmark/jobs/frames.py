"""Computes backbone frames on the cluster."""

from earmark.jobs.cluster import batched
from earmark.jobs.job import Job
from earmark.ssl.excerpts import Excerpt
from earmark.ssl.frames import FrameCache
from earmark.ssl.hub import Source, fetch

BATCH_S = 180
BATCH_EXCERPTS = 64


def cached_frames(job: Job, sources: tuple[Source, ...], excerpts: list[Excerpt]) -> FrameCache:
    """A cache that holds the frames of all those excerpts."""
    frames = FrameCache(job.home.files, job.home.cache, sources)
    if missing := frames.missing(excerpts):
        fetch(sources)  # once, and not by every worker at the same time
        advance = job.progress("Computing frames", len(missing))
        batches = batched(missing, lambda excerpt: excerpt.cost_s, BATCH_S, BATCH_EXCERPTS)
        for batch, _ in job.cluster.map(frames.fill, batches, wants_gpu=True):
            advance(len(batch))
    return frames
