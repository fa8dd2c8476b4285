"""Decides when each download starts. One process decides for all workers, so the limits hold across them."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from earmark.errors import InputError
from earmark.ingest.fetching import Throttled, failure_of
from earmark.ingest.items import Item, printable
from earmark.ingest.sites import VIDEO_SITES, site_of, video_of
from earmark.records import Failure
from earmark.settings import Settings
from earmark.settings.download import DownloadSettings

TRIES = 3  # of one throttled URL in a run
PAUSES = 5  # in a row, each twice as long as the last, before a site is left alone
LONGEST_RETRY_AFTER_S = 900  # a site that asks for more is left alone at once


@dataclass(eq=False)
class Download:
    """All the crops of one video."""

    site: str
    items: list[Item] = field(default_factory=list)
    tries: int = 0
    started_at: float = 0.0
    failure: Failure | None = None  # of the last try


@dataclass(frozen=True)
class Untried:
    """The result of an item whose site was left alone before its turn."""

    site: str

    def failure(self, item: Item) -> Failure:
        message = f"{printable(item.source)} was not tried, as {self.site} keeps throttling. Try again later."
        return Failure("throttled", message)


class Workers[R](Protocol):
    """They take batches of one download, and give a result for each of its items."""

    @property
    def has_room(self) -> bool: ...

    def submit(self, batch: list[Download]) -> None: ...

    def next_done(self, timeout_s: float | None) -> tuple[list[Download], list[R | Failure]] | None: ...


def paced[R](
    items: list[Item], settings: Settings, start: Callable[[int], AbstractContextManager[Workers[R]]]
) -> Generator[list[tuple[Item, R | Failure | Untried]]]:
    """Each item once, with its result, as they finish. `start` is told the number of downloads, if there are any."""
    sites: dict[str, _Site] = {}
    downloads: dict[str, Download] = {}
    refused: list[tuple[Item, R | Failure | Untried]] = []
    for item in items:
        try:
            name = site_of(item.source, settings.allowed_hosts)
        except InputError as error:
            refused.append((item, failure_of(error)))
            continue
        if name not in sites:
            sites[name] = _Site(name, settings.download)
        if (video := video_of(item.source)) not in downloads:
            downloads[video] = Download(name)
            sites[name].waiting.append(downloads[video])
        downloads[video].items.append(item)
    if refused:
        yield refused
    if downloads:
        with start(len(downloads)) as workers:
            yield from _run(sites, workers)


def _run[R](sites: dict[str, _Site], workers: Workers[R]) -> Iterator[list[tuple[Item, R | Failure | Untried]]]:
    while any(site.waiting or site.running for site in sites.values()):
        first = min(sites.values(), key=lambda site: site.ready_at)
        wait_s = first.ready_at - time.monotonic() if workers.has_room else math.inf
        if not any(site.running for site in sites.values()):
            time.sleep(max(0, wait_s))
        # What has finished is looked at before each start, as it may call for a pause.
        elif done := workers.next_done(max(0, wait_s) if wait_s < math.inf else None):
            [download], results = done
            if settled := sites[download.site].finish(download, results):
                yield settled
            continue
        if workers.has_room and first.ready_at <= time.monotonic():
            workers.submit([first.start()])


class _Site:
    """The queue for one video site or allowed host."""

    def __init__(self, name: str, settings: DownloadSettings) -> None:
        is_video_site = name in VIDEO_SITES
        per_minute = settings.site_per_minute if is_video_site else settings.host_per_minute
        self.waiting: deque[Download] = deque()
        self.running = 0
        self._concurrency = settings.site_concurrency if is_video_site else settings.host_concurrency
        self._interval_s = 60 / per_minute if per_minute else 0.0
        self._backoff_s = settings.backoff_s
        self._next_at = time.monotonic()
        self._paused_at = -math.inf
        self._pauses = 0
        self._is_left_alone = False

    @property
    def ready_at(self) -> float:
        return self._next_at if self.waiting and self.running < self._concurrency else math.inf

    def start(self) -> Download:
        download = self.waiting.popleft()
        download.tries += 1
        download.started_at = time.monotonic()
        self._next_at = download.started_at + self._interval_s
        self.running += 1
        return download

    def finish[R](self, download: Download, results: list[R | Failure]) -> list[tuple[Item, R | Failure | Untried]]:
        """The results that are now final."""
        self.running -= 1
        is_news = download.started_at >= self._paused_at  # those under way when a pause began say nothing new
        if not isinstance(throttled := results[0], Throttled):
            self._pauses = 0 if is_news else self._pauses
            return list(zip(download.items, results, strict=True))

        if is_news:
            self._paused_at = time.monotonic()
            self._next_at = max(self._next_at, self._paused_at + self._backoff_s * 2**self._pauses)
            self._pauses += 1
        self._next_at = max(self._next_at, time.monotonic() + throttled.retry_after_s)
        self._is_left_alone |= self._pauses > PAUSES or throttled.retry_after_s > LONGEST_RETRY_AFTER_S
        download.failure = Failure(throttled.kind, throttled.message)
        if self._is_left_alone:
            given_up = [download, *self.waiting]
            self.waiting.clear()
        elif download.tries < TRIES:
            given_up = []
            self.waiting.append(download)
        else:
            given_up = [download]
        return [(item, left.failure or Untried(left.site)) for left in given_up for item in left.items]
