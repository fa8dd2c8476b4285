"""Whatever happens to the contents, a task finds what a scan would find, and the tallies are what a count gives."""

from datetime import timedelta
from typing import get_args

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete

from earmark.jobs.job import job_in
from earmark.progress import unreported
from earmark.records.stored import Model
from earmark.store import (
    backlog,
    cluster_edits,
    clusters,
    contents,
    models,
    outputs,
    retention,
    schema,
    scores,
    tallies,
    uploads,
)
from earmark.store.backlog import Task
from earmark.store.contents import HAS_AUDIO, Content, has_output
from earmark.store.home import Home
from earmark.store.outputs import Written
from earmark.store.uploads import Upload
from earmark.times import WHOLE, Timeline

MODELS = [
    Model(name, kind, None, {}, {}) for name, kind in (("e", "encoder"), ("r", "recogniser"), ("s", "recogniser"))
]
TASKS = [
    Task("embed", "e", contents.selection(HAS_AUDIO, ~has_output(["e"]))),
    Task("tag", "e", contents.selection(has_output(["e"]), ~has_output(["r"]))),
    Task("place", "e", contents.selection(has_output(["e"]), ~clusters.IS_PLACED)),
]
VERBS = ["upload", "remove", "embed", "score", "place", "expire", "restore", "merge", "discover", "drop", "settle"]


@pytest.fixture(scope="module")
def home(new_home):
    with job_in(home := Home(new_home()), "test", unreported):
        return home


def apply(db, files, verb, key, number):
    content_id = contents.add(db, Content(key, "ok", 1.0, False, Timeline(((0, 16_000),)), f"audio/{key}"))
    found = clusters.listed(db)
    match verb:
        case "upload":
            uploads.put(db, [Upload(str(number), "/a", WHOLE, content_id=content_id, topic=key if number else None)])
        case "remove":
            uploads.remove(db, list(uploads.by_ids(db, [str(number)]).values()))
        case "embed" if not outputs.contents_of(db, "e", [content_id]):
            outputs.add(db, "e", Written("vectors/a", {content_id: None}))
        case "score":
            scores.commit(db, files, "rs"[number], Written(f"scores/{key}", {content_id: bool(number)}))
        case "place":
            clusters.place(db, clusters.add(db) if number else None, {content_id: 0.5})
        case "expire":
            retention.expire_audio(db, schema.now() + timedelta(1), "e", speech=False)
        case "restore":
            contents.restore(db, content_id, f"audio/{key}")
        case "merge" if len(found) > 1:
            cluster_edits.merge(db, found[1:], found[0])
        case "discover":
            clusters.start_again(db, [])
        case "drop":
            models.drop(db, MODELS[0])
            models.add(db, MODELS[0])
        case "settle":
            backlog.settle(db, *backlog.unsettled(db, TASKS))


def script(verbs):
    return [(verb.rstrip("0"), "x", int(not verb.endswith("0"))) for verb in verbs.split()]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(VERBS), st.sampled_from("xy"), st.integers(0, 1)), min_size=8, max_size=16))
@example(script("upload settle settle remove settle upload embed score0 settle score"))
@example(script("upload embed expire settle drop settle restore"))
@example(script("upload upload0 embed place settle discover place place merge discover place0 remove"))
def test_a_task_finds_what_a_scan_would_and_the_tallies_are_right(home, steps):
    with home.writing() as db:
        for table in ("uploads", "contents", "marks", "tallies", "clusters"):
            db.execute(delete(getattr(schema, table)))
        for model in MODELS:
            models.add(db, model)
        for step in steps:
            apply(db, home.files, *step)
            assert [backlog.due(db, task) for task in TASKS] == [list(db.scalars(task.query)) for task in TASKS]
            kept = {(kind, x): n for kind in get_args(tallies.Kind) for x, n in tallies.of_kind(db, kind).items()}
            assert kept == dict(tallies.counted(db, "id", ["0", "1"]))


def test_what_is_committed_while_the_marks_are_moved_is_not_passed_over(home):
    with home.writing() as db:
        models.add(db, MODELS[0])
        apply(db, home.files, "upload", "before", 0)
    seen = home.query(lambda db: backlog.unsettled(db, TASKS))
    with home.writing() as db:
        apply(db, home.files, "upload", "meanwhile", 1)
    with home.writing() as db:
        backlog.settle(db, *seen)
        assert backlog.due(db, TASKS[0]) == sorted(contents.ids_by_key(db, ["before", "meanwhile"]).values())
