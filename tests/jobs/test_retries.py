import pytest

from earmark import Earmark, Settings
from earmark.jobs.due import is_due
from earmark.records import Failure
from earmark.store.uploads import Upload
from earmark.times import WHOLE
from tests.servers import free_port


@pytest.mark.parametrize(
    ("source", "kind", "tries"),
    [
        *(("https://youtu.be/a", kind, 1) for kind in ("removed", "private", "blocked", "too_large", "undecodable")),
        *(("https://youtu.be/a", kind, 5) for kind in ("throttled", "network")),
        ("/a.wav", "crashed", 3),
        ("/a.wav", "unreadable", 100),
    ],
)
def test_how_many_runs_try_a_failure(source, kind, tries):
    now, settings = Upload("a", source, WHOLE), Settings(allowed_hosts=["newly.example.com"])
    failed = [Upload("a", source, WHOLE, error=Failure(kind, ""), attempts=count) for count in range(1, 100)]
    assert 1 + sum(is_due(now, stored, settings, retry_failed=False) for stored in failed) == tries
    assert is_due(now, failed[-1], settings, retry_failed=True)


def test_a_url_is_tried_when_its_host_is_allowed_and_then_a_bounded_number_of_times(home):
    url = f"http://127.0.0.1:{free_port()}/a.webm"
    assert Earmark(home, settings=Settings()).ingest(url).failures == {"not_allowed": 1}
    assert Earmark(home, settings=Settings()).ingest(url).failures == {}
    earmark = Earmark(home, settings=Settings(allowed_hosts=["127.0.0.1"], download={"attempts": 2}))
    reports = [earmark.ingest(url) for _ in range(3)]
    assert [report.failures for report in reports] == [{"network": 1}, {"network": 1}, {}]
    assert not reports[1].mostly_failed
