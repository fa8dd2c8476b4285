import heapq
import itertools
from contextlib import nullcontext

import pytest

from earmark import Settings
from earmark.ingest import pacing
from earmark.ingest.fetching import Throttled
from earmark.ingest.items import Item
from earmark.ingest.pacing import Untried, paced
from earmark.records import Failure

THROTTLED = Failure("throttled", "No.")


class Simulation:
    """A clock, and workers that reach no network."""

    has_room = True

    def __init__(self):
        self.now = 0.0
        self.starts = []
        self._running = []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def submit(self, batch):
        self.starts.append((self.now, batch[0].items[0].source))
        heapq.heappush(self._running, (self.now + self._takes_s, len(self.starts), batch))

    def next_done(self, timeout_s):
        if timeout_s is not None and self._running[0][0] > self.now + timeout_s:
            return self.sleep(timeout_s)
        self.now, _, batch = heapq.heappop(self._running)
        return batch, [self._answer(batch[0].items[0].source)] * len(batch[0].items)

    def run(self, urls, answer=lambda _: "ok", takes_s=1, **download):
        self._answer, self._takes_s = answer, takes_s
        items = [Item(str(number), url) for number, url in enumerate(urls)]
        settings = Settings(allowed_hosts=["own.test"], download=download)
        results = list(itertools.chain(*paced(items, settings, lambda _: nullcontext(self))))
        return [result for _, result in sorted(results, key=lambda pair: int(pair[0].id))]

    def times(self, host=""):
        return [at for at, url in self.starts if host in url]


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(pacing, "time", simulation := Simulation())
    return simulation


def urls(host, count):
    return [f"https://{host}/{number}" for number in range(count)]


def throttled(retry_after_s=0):
    return Throttled("throttled", "No.", retry_after_s)


def test_a_video_site_is_paced_under_all_its_names_and_holds_up_no_other(world):
    listed = urls("youtu.be", 2) + urls("m.youtube.com", 2) + urls("vimeo.com", 2) + urls("own.test", 17)
    assert world.run(listed) == ["ok"] * 23
    assert (world.times("youtu"), world.times("vimeo")) == ([0, 10, 20, 30], [0, 10])
    assert world.times("own") == [0] * 16 + [1]


def test_slow_downloads_wait_for_a_place(world):
    world.run(urls("vimeo.com", 4), takes_s=100)
    assert world.times() == [0, 10, 100, 110]


def test_one_video_is_one_download_however_it_is_spelt_and_a_refused_url_is_none(world):
    listed = ["https://youtu.be/-a?t=3", "https://other.test/", "https://www.youtube.com/watch?v=-a&t=9"]
    first, refused, second = world.run(listed)
    assert (first, refused.kind, second, len(world.starts)) == ("ok", "not_allowed", "ok", 1)


def test_a_site_that_keeps_throttling_gets_longer_pauses_and_is_then_left_alone(world):
    results = world.run(
        urls("vimeo.com", 9) + urls("own.test", 1), lambda url: throttled() if "vimeo" in url else "ok", takes_s=0
    )
    assert world.times("vimeo") == [0, 10, 30, 70, 150, 310]
    assert results == [THROTTLED] * 6 + [Untried("vimeo.com")] * 3 + ["ok"]


def test_downloads_that_are_throttled_together_make_one_pause_and_are_tried_again(world):
    assert world.run(urls("own.test", 10), lambda _: throttled() if world.now < 5 else "ok") == ["ok"] * 10
    assert world.times() == [0] * 10 + [11] * 10


def test_one_url_that_is_always_throttled_ends_as_a_failure(world):
    assert (world.run(urls("own.test", 1), lambda _: throttled(60)), world.times()) == ([THROTTLED], [0, 61, 122])


def test_a_site_that_asks_for_an_hour_is_left_alone_at_once(world):
    assert world.run(urls("vimeo.com", 2), lambda _: throttled(3600)) == [THROTTLED, Untried("vimeo.com")]
    assert world.now == 1
