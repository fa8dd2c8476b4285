import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from earmark import Earmark, UsageError
from earmark.errors import ConflictError
from earmark.serving.examples import window_targets
from earmark.serving.moderation.offers import most_telling
from earmark.settings.moderation import QueueSettings
from earmark.store import contents, labels, uploads
from earmark.store.home import Home
from tests.helpers import add_settings


def item_of(earmark, upload_id):
    return earmark.history(upload_id)[0].items[0]


def labels_of(earmark, upload_id):
    return [(each.label, each.present) for each in earmark.labels() if each.id == upload_id]


def test_a_verdict_labels_that_class_and_that_stretch_only(moderated):
    moderated.decide(item_of(moderated, "late").id, "reject", reviewer="a")
    with Home(moderated.home).reading() as db:
        [content] = contents.by_ids(db, [uploads.by_ids(db, ["late"])["late"].content_id]).values()
        siren, engine = window_targets(content, labels.load(db), ["siren", "engine"]).T
    assert np.isnan(engine).all() and np.isnan(siren[:3]).all() and (siren[-3:] == 0).all()
    assert [each.origin for each in moderated.labels() if each.id == "late"] == ["verdict by a"]


def test_a_new_model_learns_a_verdict_and_never_reopens_it(moderated):
    item = moderated.decide(item_of(moderated, "=siren").id, "relabel", labels="Horn", reviewer="a", note="a ship")
    assert labels_of(moderated, "=siren") == [("siren", False), ("Horn", True)]
    assert moderated.run().recogniser
    assert "Horn" in moderated.status().classes
    moderated.train(force=True)
    assert moderated.run().encoder
    moderated.rescore()
    assert [each for each in moderated.history("=siren")[0].items if each.rule == "siren"] == [item]


def test_two_reviewers_never_get_one_item_and_an_abandoned_one_returns(moderated):
    abandoned = add_settings(moderated.home, "[queue]\nlease_s = 0.01", "[queue]").lease("gone")
    time.sleep(0.02)
    with ThreadPoolExecutor(8) as threads:
        leased = [item for item in threads.map(moderated.lease, "abcdefgh") if item]
    assert len(leased) == len({item.id for item in leased}) == 3
    with pytest.raises(ConflictError, match="is reviewing"):
        moderated.decide(abandoned.id, "confirm", reviewer="gone")


def test_unsure_passes_an_item_to_others(moderated):
    item = moderated.decide(moderated.lease("a").id, "unsure", reviewer="a")
    assert (item.state, labels_of(moderated, item.upload_id)) == ("open", [])
    assert moderated.lease("a").id != item.id
    assert moderated.lease("b").id == item.id


def test_an_appeal_goes_to_another_reviewer_who_can_overturn_the_label_and_the_block(moderated):
    item = moderated.decide(moderated.lease("a").id, "confirm", reviewer="a")
    moderated.appeal(item.id, by="service", note="It is a toy")
    assert (labels_of(moderated, item.upload_id), len(moderated.blocks())) == ([("siren", True)], 1)
    assert moderated.lease("a").id != item.id
    with pytest.raises(ConflictError, match="for another reviewer"):
        moderated.decide(item.id, "confirm", reviewer="a")
    assert moderated.lease("b").id == item.id
    moderated.decide(item.id, "reject", reviewer="b")
    assert (labels_of(moderated, item.upload_id), moderated.blocks()) == ([("siren", False)], [])


def test_history_outlives_deletion_and_an_appeal_lifts_its_block(moderated):
    item = moderated.decide(item_of(moderated, "late").id, "confirm", reviewer="a")
    assert moderated.delete("late", "knocks", block=True).blocked == ["late", "knocks"]
    [history] = moderated.history("late")
    assert (history.stored, history.blocked, bool(history.deleted_at)) == (False, True, True)
    assert [(x.model, x.score, x.rule, x.log) for x in history.items] == [(item.model, item.score, "siren", item.log)]
    assert [each.upload_id for each in moderated.queue()] == ["=siren"]
    moderated.appeal(item.id, by="service")
    moderated.decide(item.id, "reject", reviewer="b")
    assert [block.id for block in moderated.blocks()] == ["knocks"]
    moderated.decide(item.id, "undo", reviewer="b")
    assert [block.id for block in moderated.blocks()] == ["late", "knocks"]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["confirm", "reject", "unsure", "undo", "appeal"]))))
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_labels_and_blocks_always_follow_the_verdict_that_stands(moderated, steps):
    earmark = Earmark(
        moderated.home, settings=moderated.settings.model_copy(update={"queue": QueueSettings(lease_s=1e-6)})
    )
    before = item_of(earmark, "late")
    for who, what in steps[:12]:
        try:
            item = (
                earmark.appeal(before.id, by=who) if what == "appeal" else earmark.decide(before.id, what, reviewer=who)
            )
        except ConflictError:
            assert item_of(earmark, "late").log == before.log
            continue
        assert item.log[:-1] == before.log
        is_bad = item.verdict and item.verdict.decision == "confirm"
        assert labels_of(earmark, "late") == ([("siren", is_bad)] if item.verdict else [])
        assert bool(earmark.blocks()) == bool(is_bad)
        before = item


@pytest.mark.parametrize(
    ("decision", "options", "message"),
    [
        ("relabel", {}, "names the classes"),
        ("confirm", {"labels": "siren"}, "names the classes"),
        ("relabel", {"labels": "none|siren"}, "stands alone"),
        ("confirm", {"span": (6, 7)}, "no sound from 6 to 7"),
        ("approve", {}, "one of confirm"),
    ],
)
def test_a_verdict_that_makes_no_sense_is_refused(moderated, decision, options, message):
    with pytest.raises(UsageError, match=message):
        moderated.decide(item_of(moderated, "late").id, decision, reviewer="a", **options)
    assert item_of(moderated, "late").log == []


def test_before_any_label_the_labelling_queue_is_varied_and_its_answers_train_a_model(home, sounds):
    earmark = Earmark(home)
    earmark.run(sounds.pool)
    kinds = [item.source.rpartition("/")[2].partition("-")[0] for item in earmark.queue("labelling")]
    assert len(set(kinds[: len(set(kinds)) + 1])) == len(set(kinds)) > 2
    with pytest.raises(UsageError, match="suggests no class"):
        earmark.decide(earmark.queue("labelling")[0].id, "confirm", reviewer="a")
    for kind in kinds[:12]:
        earmark.decide(earmark.lease("a", "labelling").id, "relabel", labels=kind, reviewer="a")
    assert earmark.run().recogniser
    offered = earmark.queue("labelling")
    assert len(offered) == len(kinds) - 12
    assert all(item.label and item.model == earmark.status().model for item in offered)
    assert (earmark.queue(), earmark.blocks()) == ([], [])


def test_doubt_is_preferred_and_what_is_known_or_chosen_is_passed_over():
    vectors = np.eye(4, dtype=np.float32)[[0, 0, 1, 2, 3]]
    assert most_telling(vectors, np.array([1, 1, 0.1, 0.5, 1]), vectors[4:], 3) == [0, 3, 2]
