import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from earmark import Earmark, EarmarkError, UsageError
from earmark.demo import write_wav
from earmark.store.home import Home
from tests.helpers import QUICK_SETTINGS, add_settings, add_transcript, earmark_command, sound
from tests.web.serving import served

KINDS = ("birds", "engine", "knocks", "siren")


def night(folder, kinds, count, first=0):
    return [
        write_wav(folder / f"{kind}-{n}.wav", sound(kind, seed=1000 + n))
        for kind in kinds
        for n in range(first, first + count)
    ]


def by_kind(earmark):
    """Each topic, under the kind of its first example."""
    return {Path(earmark.show(x.examples[0])[0].source).stem.split("-")[0]: x for x in earmark.topics() if x.id}


@pytest.fixture(scope="module")
def discovered_home(tmp_path_factory, ray_running):
    folder = tmp_path_factory.mktemp("discovered")
    (folder / "earmark.toml").write_text(QUICK_SETTINGS + "[server]\nworkers = 1")
    Earmark(folder).run(night(tmp_path_factory.mktemp("first"), KINDS, 20))
    Earmark(folder).discover_topics(4)
    return folder


@pytest.fixture
def earmark(discovered_home, tmp_path):
    return Earmark(shutil.copytree(discovered_home, tmp_path / "home"))


def test_kinds_of_sound_are_found_without_labels_in_each_store(new_home, ray_running, tmp_path):
    (earmark := Earmark(new_home())).run(paths := night(tmp_path, KINDS, 12))
    chosen = earmark.discover_topics()
    pairs = {(Path(record.source).stem.split("-")[0], record.topics[0].topic) for record in earmark.show(*paths)}
    assert 4 <= len(pairs) == len(chosen) <= 8
    assert [(x.size, len(x.examples), x.kind) for x in earmark.discover_topics(4)] == [(12, 5, "discovered")] * 4
    found = by_kind(earmark)
    for record in earmark.show(*paths):
        assert [each.topic for each in record.topics] == [found[Path(record.source).stem.split("-")[0]].topic]
    earmark.merge_topics(found["birds"].id, into=earmark.adopt_topic(found["siren"].id, "shrill").topic)
    earmark.delete(paths[0])
    assert next((each.topic, each.size, each.kind) for each in earmark.topics()) == ("shrill", 23, "adopted")


def test_ids_and_names_outlast_nights_and_another_discovery(earmark, tmp_path):
    before = {kind: (each.id, each.topic) for kind, each in by_kind(earmark).items()}
    assert earmark.run(night(tmp_path, KINDS, 10, first=100)).topics == []
    assert all(27 <= each.size <= 30 for each in earmark.topics())
    earmark.discover_topics(4)
    assert {kind: (each.id, each.topic) for kind, each in by_kind(earmark).items()} == before
    assert not earmark.run().did_work


def test_a_run_reports_a_new_cluster_and_a_growing_one(earmark, tmp_path):
    uploads = night(tmp_path, ["beeps"], 15) + night(tmp_path, ["birds"], 30, 100) + night(tmp_path, ["siren"], 3, 100)
    done = earmark_command("--home", earmark.home, "run", *uploads)
    found = by_kind(earmark)
    trends = {each.id: each for each in earmark.runs()[-1].report.topics}
    assert {key: each.is_new for key, each in trends.items()} == {found["beeps"].id: True, found["birds"].id: False}
    assert (found["beeps"].size, trends[found["birds"].id].added >= 27) == (15, True)
    assert f'"{found["beeps"].topic}", is new: 15 added, 15 in all.' in done.stdout


def test_clusters_are_named_for_their_tags_and_outlast_a_new_encoder(earmark, sounds):
    before = {kind: each.id for kind, each in by_kind(earmark).items()}
    assert earmark.run(labeled=sounds.seed).recogniser
    assert {kind: (each.id, each.topic) for kind, each in by_kind(earmark).items() if kind in KINDS} == {
        kind: (before[kind], kind) for kind in KINDS
    }
    assert [each.topic for each in earmark.tag(sounds.new / "engine.wav")[0].topics] == ["engine"]


def test_edited_topics_stay_whole_until_they_are_released(earmark):
    found = by_kind(earmark)
    earmark.merge_topics(found["birds"].topic, into=found["siren"].id)
    merged = earmark.rename_topic(found["siren"].id, "  High   sounds ")
    assert (merged.topic, merged.size) == ("High sounds", 40)
    assert earmark.show(found["birds"].examples[0])[0].topics[0].topic == "High sounds"
    assert [each.size for each in earmark.discover_topics(3)] == [40, 20, 20]
    assert len(earmark.search(id=found["engine"].examples[0], topic="high sounds", k=100)) == 40
    earmark.release_topic("high sounds")
    assert [each.size for each in earmark.discover_topics(4)] == [20] * 4


def test_beside_given_topics_only_adopted_clusters_vote(earmark, tmp_path):
    found = by_kind(earmark)
    given = [
        (x.source, name)
        for kind, name in (("engine", "motors"), ("siren", "street"))
        for x in earmark.show(*found[kind].examples)
    ]
    (tmp_path / "topics.csv").write_text("\n".join(["path,topic", *map(",".join, given)]))
    earmark.ingest(tmp_path / "topics.csv")
    [birds, knocks] = night(tmp_path, ["birds", "knocks"], 1, 500)
    assert [record.topics for record in earmark.tag(birds, knocks)] == [[], []]
    earmark.adopt_topic(found["birds"].id, "forest")
    assert earmark.adopt_topic(found["knocks"].id, "STREET").topic == "street"
    assert [record.topics[0].topic for record in earmark.tag(birds, knocks)] == ["forest", "street"]
    assert Counter(each.kind for each in earmark.topics()) == {"given": 2, "adopted": 2, "discovered": 2}
    with pytest.raises(EarmarkError, match="Change it in the list"):
        earmark.rename_topic("motors", "cars")


def test_bad_edits_and_counts_change_nothing(earmark):
    first, second, *_ = before = earmark.topics()
    for message, edit in {
        "No discovered topic": lambda: earmark.rename_topic("nothing", "x"),
        "already called": lambda: earmark.adopt_topic(first.id, second.topic.upper()),
        "printable": lambda: earmark.rename_topic(first.id, "7"),
        "other topic": lambda: earmark.merge_topics(first.id, into=first.id),
        "only 80 recordings": lambda: earmark.discover_topics(81),
    }.items():
        with pytest.raises(EarmarkError, match=message):
            edit()
    with pytest.raises(UsageError, match="from 1 to"):
        earmark.discover_topics(0)
    assert earmark.topics() == before


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_handful_of_uploads_is_enough_to_discover(home, tmp_path, count):
    (earmark := Earmark(home)).run(night(tmp_path, ["siren"], count))
    assert [each.size for each in earmark.discover_topics()] == [count]
    assert len(earmark.discover_topics(count)) == count


def test_the_commands_print_the_promised_fields(earmark):
    def lines(*arguments):
        return list(map(json.loads, earmark_command("--home", earmark.home, "topics", *arguments).stdout.splitlines()))

    first, second, *_ = listed = lines("list", "--json")
    assert len(listed) == 4 and {"topic", "size", "examples"} < set(first)
    assert lines("merge", "--json", second["topic"], "--into", first["id"])[0]["size"] == 40
    assert "=both" in earmark_command("--home", earmark.home, "topics", "adopt", first["id"], "--as", "=both").stdout


def test_the_map_puts_each_upload_among_its_kind(earmark):
    with served(earmark.home) as server:
        points = server.json("GET", "/v1/map", "reader")
        assert len(points) == 80 and all(0 <= point[axis] <= 1 for point in points for axis in "xy")
        for point in points:
            others = (each for each in points if each is not point)
            nearest = min(others, key=lambda each: (each["x"] - point["x"]) ** 2 + (each["y"] - point["y"]) ** 2)
            assert nearest["topic"] == point["topic"] == point["cluster"]
        cluster = next(each for each in earmark.topics() if each.topic == points[0]["topic"])
        server.json("POST", f"/v1/topics/{cluster.id}/rename", "reviewer", json={"name": "mine"})
        assert server.json("GET", f"/v1/uploads/{points[0]['id']}")["topics"][0]["topic"] == "mine"
        server.json("DELETE", f"/v1/uploads/{points[0]['id']}")
        assert points[0]["id"] not in [point["id"] for point in server.json("GET", "/v1/map")]


def test_a_rule_keeps_its_cluster_through_renames_merges_and_given_topics(earmark, tmp_path):
    found = by_kind(earmark)
    earmark = add_settings(earmark.home, f'[[rules]]\ntopic = "{found["birds"].topic}"\n[queue]\naudit_share = 0')
    assert earmark.rescore(dry_run=True).flagged == earmark.rescore().flagged == 20
    earmark.rename_topic(found["birds"].id, "forest")
    [engine] = earmark.show(found["engine"].examples[0])
    (tmp_path / "one.csv").write_text(f"path,topic\n{engine.source},motors")
    assert any("now votes only if" in note for note in earmark.run(tmp_path / "one.csv").notes)
    earmark.rescore()
    assert len(earmark.queue()) >= 19
    earmark.merge_topics("forest", into=found["siren"].id)
    assert earmark.rescore().flagged >= 19


def test_a_running_server_stops_giving_a_name_that_a_takedown_took_away(trained, sounds):
    earmark, siren = add_settings(trained.home, "[server]\nworkers = 1"), sounds.pool / "siren-0.wav"
    [topic] = [each for each in earmark.discover_topics(5) if each.topic == "siren"]
    speakers = [x for x in topic.examples if earmark.show(x)[0].source != str(siren)][:3]
    for upload_id in speakers:
        add_transcript(Home(earmark.home), upload_id, "My name is Rumpelstiltskin.")
    earmark.rename_topic(topic.id, "to be named again")
    earmark.release_topic(topic.id)
    earmark.discover_topics(5)
    with served(earmark.home) as server:
        assert "rumpelstiltskin" in server.json("POST", "/v1/tag", file=siren)["topics"][0]["topic"]
        earmark.delete(*speakers)
        assert server.json("POST", "/v1/tag", file=siren)["topics"][0]["topic"] == f"topic {topic.id}"


def test_a_takedown_takes_its_words_out_of_names_and_its_cluster_if_it_was_the_last(earmark):
    found, home = by_kind(earmark), Home(earmark.home)
    for upload_id in (speakers := found["siren"].examples[:3]):
        add_transcript(home, upload_id, "My name is Rumpelstiltskin.")
    earmark.discover_topics(4)
    assert by_kind(earmark)["siren"].topic == "rumpelstiltskin"
    earmark.delete(*speakers, *(hit.id for hit in earmark.search(id=speakers[0], topic=found["birds"].topic, k=99)))
    assert sorted(each.size for each in earmark.topics()) == [17, 20, 20]
    assert not any(b"umpelstiltskin" in path.read_bytes() for path in earmark.home.rglob("*") if path.is_file())
