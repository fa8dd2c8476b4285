"""Every test here runs on SQLite with a folder, and on PostgreSQL with S3."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select, text

from earmark import EarmarkError
from earmark.jobs.job import job_in
from earmark.progress import unreported
from earmark.store import contents, runs, schema, uploads
from earmark.store.contents import Content
from earmark.store.home import Home
from earmark.store.uploads import Upload
from earmark.times import WHOLE, Crop, Timeline


def job(home):
    return job_in(home, "test", unreported)


@pytest.fixture
def home(new_home):
    with job(home := Home(new_home())):
        return home


def store(home, db, upload_id, key):
    audio = home.files.write(home.files.new_name("audio", ".flac"), b"sound")
    content_id = contents.add(db, Content(key, "ok", 1.0, False, Timeline(((0, 16_000),)), audio))
    uploads.put(db, [Upload(upload_id, f"/{upload_id}", WHOLE, content_id=content_id)])


def test_the_migrations_make_the_schema(home):
    with home.reading() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_reading_creates_no_home(new_home):
    home = Home(new_home())
    with pytest.raises(EarmarkError, match="no Earmark home"):
        home.reading()
    assert not home.exists


def test_a_home_from_a_newer_version_is_refused(home):
    with home.writing() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(EarmarkError, match="newer Earmark"):
        Home(home.path).reading()
    with pytest.raises(EarmarkError, match="newer Earmark"), home.writing():  # as by a server that was left running
        pass


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["x", "y", "z", None])), min_size=3, max_size=10))
def test_content_is_stored_once_and_goes_with_its_last_upload(new_home, steps):
    home = Home(new_home())
    with job(home) as running:
        for upload_id, key in steps:
            with running.home.writing() as db:
                if key:
                    store(running.home, db, upload_id, key)
                else:
                    uploads.remove(db, list(uploads.by_ids(db, [upload_id]).values()))
    with job(home), home.reading() as db:
        stored = db.execute(select(schema.uploads.c.id, schema.contents.c.key).join(schema.contents)).all()
        named = set(db.scalars(select(schema.contents.c.audio_file)))
    assert dict(stored) == {upload_id: key for upload_id, key in dict(steps).items() if key}
    assert len(named) == len(set(dict(stored).values()))
    assert set(home.files.names("audio")) == named


def test_an_upload_comes_back_as_it_was_put(home):
    source = "https://example.com/'; DROP TABLE uploads; --?" + "".join(f"{number**3:x}" for number in range(2000))
    upload = Upload('"é" %s :id', source, Crop(0.1, 1e8 + 0.001), topic="日本", metadata={"b": "\0", "a": "%"})
    with home.writing() as db:
        uploads.put(db, [upload])
    assert home.query(lambda db: uploads.by_source(db, source)) == [upload]


def test_a_batch_that_fails_leaves_no_row_and_no_file(home):
    with pytest.raises(RuntimeError), job(home) as running, running.home.writing() as db:
        store(running.home, db, "a", "x")
        raise RuntimeError("No.")
    with home.reading() as db:
        assert (uploads.count(db), contents.any_audible(db), home.files.names("audio")) == (0, False, [])
        assert [(run.outcome, run.error) for run in runs.latest(db, 1)] == [("failed", "No.")]


def test_a_file_that_is_cut_short_does_not_exist(home):
    with pytest.raises(RuntimeError), home.files.create("audio/a.flac") as file:
        file.write(b"half")
        raise RuntimeError
    assert home.files.names("audio") == []


def test_a_reader_keeps_its_view_and_does_not_block_a_writer(home):
    with home.reading() as reader:
        assert uploads.count(reader) == 0
        with home.writing() as db:
            store(home, db, "a", "x")
        assert uploads.count(reader) == 0


def test_writers_take_turns(home):
    def add_next(_):
        with home.writing() as db:
            uploads.put(db, [Upload(str(uploads.count(db)), "/a", WHOLE)])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_next, range(20)))
    assert home.query(uploads.count) == 20


def test_a_second_job_is_refused_and_another_home_is_not(home, new_home):
    with job(home), job(Home(new_home())), pytest.raises(EarmarkError, match="Another job"), job(Home(home.path)):
        pass


def test_a_job_that_was_taken_for_dead_commits_nothing_more(home):
    with pytest.raises(EarmarkError, match="lost its lock"), job(home) as running:
        with home.writing() as db:
            runs.begin(db, "the job that got the lock")
        with running.home.writing() as db:
            store(running.home, db, "a", "x")
    assert home.query(uploads.count) == 0
