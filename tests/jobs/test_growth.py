"""The catalogue's work, counted in steps of SQLite's virtual machine, must not grow with the archive."""

import shutil
from collections import Counter

import pytest
from sqlalchemy import Engine, event

from benchmarks.filling import fill
from earmark import Earmark
from earmark.demo import write_wav
from earmark.store.home import Home
from tests.helpers import add_settings, sound

SMALL, LARGE = 1000, 4000
STEPS = 50  # between two calls of the counter
SAMPLES = ("serving.topics.electorate.MOST_POOL", "serving.topics.electorate.MOST_STATED", "jobs.discovery.NIGHTLY")


@pytest.fixture
def steps():
    """By statement."""
    counts = Counter()

    def watch(_db, cursor, statement, *_):
        cursor.connection.set_progress_handler(lambda: counts.update({statement.replace(", ?", ""): STEPS}), STEPS)

    event.listen(Engine, "before_cursor_execute", watch)
    yield counts
    event.remove(Engine, "before_cursor_execute", watch)


def test_no_statement_of_a_night_or_a_query_goes_through_the_archive(moderated, tmp_path, monkeypatch, steps):
    for name in SAMPLES:  # so that the small archive fills them too
        monkeypatch.setattr(f"earmark.{name}", 30)
    topic = moderated.discover_topics(3)[0].topic
    moderated.delete("engine", block=True)
    add_settings(moderated.home, f'[retention]\naudio_days = 30\nmodel_days = 30\n[[rules]]\ntopic = "{topic}"')
    night = [write_wav(tmp_path / "night" / f"{n}.wav", sound("siren", seed=n + 200)) for n in range(3)]

    counted = []
    for size in (SMALL, LARGE):
        fill(Home(path := shutil.copytree(moderated.home, tmp_path / str(size))), size, with_audio=100)
        (earmark := Earmark(path)).run()
        steps.clear()
        assert earmark.run(night).tagged == len(night)
        assert not earmark.run().did_work
        assert sum(earmark.status().uploads.values()) == size + len(night)
        assert earmark.show("old-500") and earmark.labels() and earmark.topics()
        assert earmark.delete("old-500").erased
        counted.append(steps.copy())

    # A scan takes at least three steps a row. The queue and the failures, a hundredth of the archive, are counted.
    assert {statement: more for statement, more in (counted[1] - counted[0]).items() if more > LARGE - SMALL} == {}
