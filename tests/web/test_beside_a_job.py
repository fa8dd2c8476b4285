import itertools
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from earmark import Earmark
from earmark.demo import write_wav
from earmark.ingest.items import Item
from earmark.serving import erasure, merging, submission
from earmark.serving.encoder import ONNX_PART
from earmark.serving.moderation import screening
from earmark.serving.tagging import live_encoder
from earmark.store import leftovers, models, schema, segments, unscreened
from earmark.store.home import Home
from tests.helpers import RULES, add_settings, sound
from tests.web.serving import eventually, served


def post(earmark, name, path):
    return submission.submit(Home(earmark.home), lambda work, *arguments: work(*arguments), Item(name, path.name), path)


def strays(earmark):
    home = Home(earmark.home)
    names = {name for kind in ("audio", "vectors", "index", "scores") for name in home.files.names(kind)}
    return names - home.query(lambda db: leftovers.named(db, names))


def bring_student(earmark, trained_home):
    """As the next encoder, where training would leave it."""
    home, other = Home(earmark.home), Home(trained_home)
    onnx = other.query(live_encoder).read(other.files, ONNX_PART)
    student = models.write(home.files, "encoder", {ONNX_PART: onnx}, {"trunk": "none"}, None)
    with home.writing() as db:
        models.add(db, student)
        models.assign(db, "next_encoder", student.id)


def test_no_request_fails_and_no_verdict_is_lost_while_a_new_model_goes_live(new_home, sounds, tmp_path, trained_home):
    earmark = add_settings(new_home(), RULES)
    earmark.ingest(sounds.pool, labeled=sounds.seed)
    old = earmark.index().recogniser
    done, numbers, submitted, decided, answered_by = Event(), itertools.count(1000), [], [], set()

    def client(server):
        while not done.wait(0.5):
            path = write_wav(tmp_path / f"{(number := next(numbers))}.wav", sound("siren", 2, number))
            answered_by.add(server.json("POST", "/v1/tag", file=path)["model"])
            name = server.json("POST", "/v1/uploads", file=path, data={"metadata": '{"chaîne": "é"}'})["id"]
            assert len(server.json("GET", "/v1/search", params={"id": name, "k": 3})) == 3
            if item := server.json("POST", "/v1/leases", "reviewer"):
                server.json("POST", f"/v1/queue/{item['id']}/verdicts", "reviewer", json={"decision": "confirm"})
                decided.append(item["id"])
            submitted.append(name)

    with served(earmark.home) as server, ThreadPoolExecutor(2) as threads:
        clients = [threads.submit(client, server) for _ in range(2)]

        def after_more_requests(title, total):
            """So that no stage of the job is too quick to meet one."""
            before = len(submitted)
            eventually(lambda: len(submitted) > before or any(each.done() for each in clients))
            return lambda steps: None

        try:
            eventually(lambda: len(submitted) > 2 or any(each.done() for each in clients))
            earmark.delete(submitted.pop(0))
            bring_student(earmark, trained_home)
            report = Earmark(earmark.home, progress=after_more_requests).index()
            new = report.recogniser
            assert new, report.notes
            assert earmark.models()[0].encoder != earmark.models()[-1].encoder
            eventually(lambda: new in answered_by or any(each.done() for each in clients))
        finally:
            done.set()
        for each in clients:
            each.result()
        assert answered_by == {old, new}
        assert server.json("GET", "/v1/rules")[0]["right"] > 0
    assert sorted(decided) == sorted(item.id for item in earmark.queue(state="decided"))
    earmark.index()
    assert len(earmark.search(id=submitted[0], k=1000, where={"chaîne": "é"})) == len(submitted) - 1
    assert not strays(earmark)


def test_bytes_that_are_posted_while_a_job_embeds_them_are_indexed_once(trained, tmp_path):
    paths = [write_wav(tmp_path / f"{seed}.wav", sound("siren", 2, seed)) for seed in (70, 71)]
    trained.ingest(paths)

    def progress(title, total):
        """The job has chosen what to embed by now."""
        if title == "Indexing":
            post(trained, "posted", paths[0])
        return lambda steps: None

    assert Earmark(trained.home, progress=progress).index().indexed == 1
    home = Home(trained.home)
    sizes = home.query(lambda db: [x.size for x in segments.of_space(db, trained.status().encoder, "upload")])
    assert sum(sizes) == trained.status().indexed - 1
    assert not strays(trained)


def test_a_content_that_is_posted_during_its_purge_is_kept(trained, tmp_path, monkeypatch):
    first = write_wav(tmp_path / "first.wav", sound("siren", 2, 70))
    trained.run(write_wav(tmp_path / "a.wav", sound("siren", 2, 70)))

    def segments_without(*arguments, real=erasure._segments_without):
        remains = real(*arguments)
        post(trained, "posted", first)
        return remains

    monkeypatch.setattr(erasure, "_segments_without", segments_without)
    trained.run(write_wav(tmp_path / "a.wav", sound("engine")))
    assert trained.search(first, k=1)[0].id == trained.matches(first)[0].id == "posted"
    assert not strays(trained)


def test_the_server_merges_the_segments_that_posting_leaves(moderated, tmp_path):
    home = Home(moderated.home)
    for seed in range(merging.LOOSE_SEGMENTS + 1):
        post(moderated, "", write_wav(tmp_path / "a.wav", sound("engine", 2, 60 + seed)))
    before, hits = len(home.query(segments.where)), moderated.search(id="engine")
    with served(moderated.home):
        eventually(lambda: len(home.query(segments.where)) < before / 2)
    assert moderated.search(id="engine") == hits


def test_what_a_killed_server_never_committed_is_swept_later(trained, monkeypatch):
    files = leftovers.for_server(Home(trained.home)).files
    left = files.write(files.new_name("audio", ".flac"), b"half")
    trained.run()
    assert strays(trained) == {left}
    monkeypatch.setattr(leftovers, "SERVER_LINGER", leftovers.SERVER_LINGER * 0)
    trained.run()
    assert not strays(trained)


def open_rules(earmark, upload_id):
    return {item.rule for item in earmark.queue() if item.upload_id == upload_id}


@pytest.mark.parametrize("job_commits", ["before", "after"])
def test_a_job_that_examined_an_unscored_upload_loses_no_item(moderated, tmp_path, monkeypatch, job_commits):
    home, score, examined = Home(moderated.home), submission._score, []

    def commit(turn):
        if turn == job_commits:
            with home.writing() as db:
                screening._commit(db, home, examined.pop())

    def score_beside_the_job(*arguments):
        examined.append(home.query(lambda db: screening._examine(home, ["new"], db)))
        assert "new" in examined[0].read
        score(*arguments)
        commit("before")

    monkeypatch.setattr(submission, "_score", score_beside_the_job)
    post(moderated, "new", write_wav(tmp_path / "new.wav", sound("siren", 2, 80)))
    commit("after")
    assert not examined and open_rules(moderated, "new") == {"siren"}


def test_an_upload_posted_before_the_lookup_follows_a_new_encoder_meets_the_topics_rule(moderated, tmp_path):
    moderated.discover_topics(5)
    path = write_wav(tmp_path / "new.wav", sound("siren", 2, 80))
    rule = f'[[rules]]\nname = "subject"\ntopic = "{moderated.tag(path)[0].topics[0].topic}"'
    home = Home((earmark := add_settings(moderated.home, rule)).home)
    earmark.index()

    def change_facts(**facts):
        with home.writing() as db:
            lookup = models.in_role(db, "topics")
            db.execute(schema.models.update().filter_by(id=lookup.id).values(facts=lookup.facts | facts))

    change_facts(encoder="an earlier one")
    post(earmark, "new", path)
    assert open_rules(earmark, "new") == {"siren"}
    change_facts(encoder=home.query(live_encoder).id)
    earmark.index()
    assert open_rules(earmark, "new") == {"siren", "subject"}
    assert not home.query(unscreened.listed)
