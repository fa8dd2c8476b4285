import numpy as np
import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.serving.encoder import unit
from earmark.serving.index import vector_ids
from earmark.serving.topics.spreading import Stated, ballots_of, named_seeds, worth_of
from tests.helpers import add_settings, pause, recording, sound

THEMES = {"street": ("siren", "engine"), "forest": ("birds",), "door": ("knocks",)}


def give(earmark, path, topics):
    path.write_text("\n".join(["path,topic", *(f"{source},{topic}" for source, topic in topics.items())]))
    earmark.ingest(path)


def names(record):
    return [topic.topic for topic in record.topics]


@pytest.fixture
def themed(trained, sounds, tmp_path):
    clips = [(f"{kind}-{n}.wav", theme) for theme, kinds in THEMES.items() for kind in kinds for n in range(3)]
    give(trained, tmp_path / "topics.csv", {sounds.pool / name: theme for name, theme in clips})
    return trained


def test_given_topics_outrank_labels_and_name_voters_other_than_the_upload(themed, sounds):
    assert names(*themed.tag(sounds.new / "siren.wav")) == ["street"]
    [record] = themed.show(sounds.pool / "birds-0.wav", neighbours=True)
    assert names(record) == ["forest"]
    voters = [each.source for each in record.topics[0].neighbours]
    assert record.source not in voters and str(sounds.pool / "birds-1.wav") in voters
    assert [(each.topic, each.size, each.kind) for each in themed.topics()] == [
        ("street", 6, "given"),
        ("door", 3, "given"),
        ("forest", 3, "given"),
    ]


def test_a_label_does_not_come_back_to_its_upload_through_the_pool(themed, sounds, tmp_path):
    give(themed, tmp_path / "one.csv", {(only := sounds.pool / "beeps-0.wav"): "alarms"})
    assert names(*themed.show(sounds.pool / "beeps-1.wav")) == ["alarms"]
    assert "alarms" not in names(*themed.show(only)) + names(*themed.tag(only))


def test_what_is_far_from_every_label_has_no_topic_though_its_like_is_in_the_pool(themed, sounds):
    assert names(*themed.tag(sounds.new / "beeps.wav")) == []


def test_a_long_upload_has_each_topic_at_its_original_times(themed, tmp_path):
    audio = np.concatenate([pause(20), sound("birds", 92), pause(30), sound("siren", 92)])
    [tagged] = themed.tag(path := write_wav(tmp_path / "long.wav", audio))
    themed.run(path)
    for record in (tagged, *themed.show(path)):
        times = {x.topic: [(each.start_s, each.end_s) for each in x.stretches] for x in record.topics}
        assert times == {"forest": [pytest.approx((20, 112), abs=1)], "street": [pytest.approx((142, 234), abs=1)]}


def test_neighbours_that_disagree_give_no_topic(home, sounds, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.003, (13, 32_000))
    new, *takes = [write_wav(tmp_path / f"{n}.wav", sound("engine") + own) for n, own in enumerate(noise)]
    (earmark := Earmark(home)).run(takes, sounds.pool)
    with pytest.raises(EarmarkError, match="no labels yet"):
        earmark.tag(new)
    give(earmark, tmp_path / "topics.csv", {take: f"topic-{n % 6}" for n, take in enumerate(takes)})
    assert names(*earmark.tag(new)) == []
    give(earmark, tmp_path / "topics.csv", dict.fromkeys(takes[:8], "motors"))
    assert names(*earmark.tag(new)) == ["motors"]


def test_a_deleted_voter_leaves_the_vote(themed, sounds):
    themed.delete(gone := sounds.pool / "birds-1.wav")
    [record] = themed.show(sounds.pool / "birds-0.wav", neighbours=True)
    assert names(record) == ["forest"] and str(gone) not in [each.source for each in record.topics[0].neighbours]


def test_a_rule_for_a_topic_flags_its_stretch_and_counts_its_verdicts(themed, tmp_path):
    earmark = add_settings(themed.home, '[[rules]]\ntopic = "Forest"\nmin_duration_s = 3\n[[rules]]\ntopic = "sea"')
    paths = [write_wav(tmp_path / f"{s}.wav", np.concatenate([pause(5), sound("birds", s, s)])) for s in (4, 5, 2)]
    report = earmark.run(paths, write_wav(tmp_path / "other.wav", recording(4, 1) + sound("siren", 4)))
    assert 'The rule "sea" cannot fire: no topic "sea" is voted on.' in report.notes
    first, second = items = sorted(earmark.queue(kind="rule"), key=lambda item: item.source)
    assert [(x.source, x.label, round(x.start_s)) for x in items] == [(str(path), None, 5) for path in paths[:2]]
    earmark.decide(first.id, "confirm", reviewer="a")
    earmark.decide(second.id, "reject", reviewer="a")
    earmark.rescore()
    assert (earmark.queue(kind="rule"), [block.id for block in earmark.blocks()]) == ([], [first.upload_id])
    assert [(x.topic, x.is_known, x.right, x.wrong) for x in earmark.rules()] == [
        ("Forest", True, 1, 1),
        ("sea", False, 0, 0),
    ]


@pytest.mark.parametrize("telling", [0, 2])
def test_the_view_that_tells_held_out_labels_apart_gets_the_weight(telling):
    rng, choices = np.random.default_rng(0), np.arange(20) % 4
    views = [unit(rng.normal(size=(20, 32))) for _ in range(3)]
    views[telling] = unit(views[telling] + np.eye(32)[choices])
    assert worth_of(views, Stated(choices, np.arange(20).astype(str)))[telling] > 0.95


def test_clips_of_one_recording_do_not_vouch_for_a_view():
    rng, groups = np.random.default_rng(0), np.arange(40) // 2
    voices, words = (
        unit(rng.normal(size=(20, 32)))[groups],
        unit(rng.normal(size=(40, 32)) + 3 * np.eye(32)[groups % 4]),
    )
    assert worth_of([voices, voices[:, :0], words], Stated(groups % 4, groups.astype(str)))[0] < 0.05


def test_labels_spread_along_the_pool_to_where_another_label_is_nearer():
    along = np.linspace(0, 2, 150)
    arcs = [np.column_stack([np.cos(along), np.sin(along), np.full(150, height)]) for height in (0.25, -0.25)]
    vectors = unit(np.concatenate([arcs[0][:1], arcs[1][40:41], arcs[0][1:], arcs[1]]))
    ids = np.concatenate([vector_ids(1 + row) for row in range(len(vectors))])
    ballots = ballots_of(ids, vectors, Stated(np.arange(2), ids.astype(str)), 2)
    assert vectors[41] @ vectors[1] > vectors[41] @ vectors[0]
    assert ballots.choices[0, 41, 0] == 0 and ballots.shares[0, 41, 0] > 0.5


def test_a_topic_with_one_label_reaches_its_kind_beside_topics_with_many():
    rng, kinds = np.random.default_rng(0), np.array([0, *[1] * 10, *[2] * 10, *[0, 1, 2] * 20])
    vectors = unit(np.eye(32)[kinds] + rng.normal(0, 0.05, (len(kinds), 32)))
    ids = np.concatenate([vector_ids(1 + row) for row in range(len(kinds))])
    ballots = ballots_of(ids, vectors, Stated(kinds[:21], ids.astype(str)), 3)
    assert (ballots.choices[0, :, 0] == kinds).all() and (ballots.shares[0, kinds == 0, 0] > 0.5).mean() > 0.9


def test_topics_names_seed_the_pool_only_if_they_fit_the_labels():
    rng, truth = np.random.default_rng(0), np.arange(200) % 4
    words, stated = unit(rng.normal(size=(200, 16)) + 4 * np.eye(16)[truth]), Stated(truth[:20], np.arange(20))
    rows, columns = named_seeds(words, np.eye(16)[:4], stated).nonzero()
    assert len(rows) == 40 and (truth[rows] == columns).all()
    assert not named_seeds(words, np.eye(16)[4:8], stated).any()


def test_a_topic_goes_with_its_last_labelled_upload(themed, sounds):
    themed.delete(*(sounds.pool / f"birds-{n}.wav" for n in range(3)))
    assert names(*themed.tag(sounds.new / "birds.wav")) == []


def test_a_cell_may_hold_several_topics_or_none(themed, sounds, tmp_path):
    cells = {"birds": "Forest | caf\u00e9", "knocks": "None"}
    give(
        themed, tmp_path / "b.csv", {sounds.pool / f"{kind}-{n}.wav": x for kind, x in cells.items() for n in range(3)}
    )
    assert themed.runs()[-1].report.labels_changed
    assert [sorted(names(x)) for x in themed.tag([sounds.new / f"{x}.wav" for x in cells])] == [
        ["Forest", "caf\u00e9"],
        [],
    ]
    assert {each.topic: each.size for each in themed.topics()} == {"street": 6, "Forest": 3, "caf\u00e9": 3}
    assert len(themed.search(sounds.new / "birds.wav", topic="CAFE\u0301")) >= 3
