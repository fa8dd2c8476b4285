import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from earmark import EarmarkError
from earmark.store import contents, schema, uploads
from earmark.store.contents import Content
from earmark.store.home import Home
from earmark.store.uploads import Upload
from earmark.times import WHOLE, Timeline


def new_home(path):
    home = Home(path)
    with home.job():
        return home


def store(home, db, upload_id, key):
    audio = home.files.write(home.files.new_name("audio", ".flac"), b"sound")
    content_id = contents.add(db, Content(key, "ok", 1.0, False, Timeline(((0, 16_000),)), audio))
    uploads.put(db, [Upload(upload_id, f"/{upload_id}", WHOLE, content_id=content_id)])


def test_the_migrations_make_the_schema(tmp_path):
    with new_home(tmp_path).reading() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_a_home_from_a_newer_version_is_refused(tmp_path):
    new_home(tmp_path)
    with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(EarmarkError, match="newer Earmark"):
        Home(tmp_path).reading()


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xyz")), max_size=10))
def test_content_is_stored_once_and_goes_with_its_last_upload(tmp_path_factory, steps):
    home = new_home(tmp_path_factory.mktemp("home"))
    for upload_id, key in steps:
        with home.writing() as db:
            store(home, db, upload_id, key)
    with home.job(), home.reading() as db:
        stored = db.execute(select(schema.uploads.c.id, schema.contents.c.key).join(schema.contents)).all()
        named = set(db.scalars(select(schema.contents.c.audio_file)))
    assert dict(stored) == dict(steps)
    assert len(named) == len(set(dict(steps).values()))
    assert {str(path.relative_to(home.path)) for path in home.path.rglob("*.flac")} == named


def test_a_batch_that_fails_leaves_no_row(tmp_path):
    home = new_home(tmp_path)
    with pytest.raises(RuntimeError), home.writing() as db:
        store(home, db, "a", "x")
        raise RuntimeError
    with home.reading() as db:
        assert (uploads.count(db), contents.any_audible(db)) == (0, False)


def test_a_reader_keeps_its_view_and_does_not_block_a_writer(tmp_path):
    home = new_home(tmp_path)
    with home.reading() as reader:
        assert uploads.count(reader) == 0
        with home.writing() as db:
            store(home, db, "a", "x")
        assert uploads.count(reader) == 0


def test_a_second_job_is_refused(tmp_path):
    with Home(tmp_path).job(), pytest.raises(EarmarkError, match="Another job"), Home(tmp_path).job():
        pass
