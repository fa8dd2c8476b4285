import numpy as np
import pytest

from earmark import EarmarkError
from earmark.demo import write_wav
from tests.helpers import RULES, add_settings, pause, sound


def ids(items):
    return [item.upload_id for item in items]


def test_the_queue_is_most_urgent_first_and_says_why_and_when(moderated):
    first, second, last = moderated.queue()
    assert {first.upload_id, second.upload_id} == {"late", "=siren"}
    assert first.score >= second.score
    assert (last.upload_id, last.rule, last.label, last.severity) == ("knocks", "knocking", "knocks", "low")
    late = first if first.upload_id == "late" else second
    assert (late.start_s, late.end_s) == pytest.approx((8, 11), abs=0.2)
    assert late.model == moderated.status().model
    assert late.reason.startswith('Rule "siren": siren is heard for 3.2 s')
    assert not moderated.run().did_work


def test_rescore_applies_new_rules_to_stored_uploads_but_never_to_labelled_clips(trained, sounds):
    earmark = add_settings(trained.home, RULES)
    assert not earmark.run().did_work
    assert earmark.rescore(dry_run=True).flagged == 8
    assert earmark.queue() == []
    assert earmark.rescore().flagged == 8
    assert all(item.source.startswith(str(sounds.pool)) for item in earmark.queue())
    assert earmark.rescore().flagged == 0


def test_a_stricter_rule_withdraws_what_no_one_has_taken_up(moderated):
    earmark = add_settings(moderated.home, 'severity = "high"\nmin_duration_s = 2.5', 'severity = "high"')
    earmark.rescore()
    assert [item.upload_id for item in earmark.queue() if item.rule == "siren"] == ["late"]
    assert ids(earmark.queue(state="withdrawn")) == ["=siren"]


def test_a_threshold_may_be_below_the_class_s_own(moderated):
    [record] = moderated.show("engine")
    assert "beeps" not in [tag.label for tag in record.tags]
    for factor, fires in ((1.1, False), (0.9, True)):
        rule = f'[[rules]]\nname = "{factor}"\ntag = "beeps"\nthreshold = {record.scores["beeps"] * factor}'
        (earmark := add_settings(moderated.home, rule)).rescore()
        assert ("engine" in ids(earmark.queue())) == fires


def test_a_cap_lets_the_best_through_and_shows_the_rest(trained):
    earmark = add_settings(trained.home, '[[rules]]\ntag = "siren"\ndaily_cap = 1\n[queue]\naudit_share = 0')
    assert "held back by daily caps: 3" in earmark.rescore().notes[-1]
    [opened], overflow = earmark.queue(), earmark.queue(state="overflow")
    assert opened.score >= max(item.score for item in overflow)
    earmark.decide(opened.id, "reject", reviewer="a")
    earmark.rescore()
    assert (earmark.queue(), earmark.status().queue["overflow"]) == ([], 3)


def test_a_shadow_rule_queues_and_blocks_nothing_until_it_is_enforced(trained):
    earmark = add_settings(trained.home, '[[rules]]\ntag = "siren"\nshadow = true\n[queue]\naudit_share = 0')
    earmark.rescore()
    shadow = earmark.queue(state="shadow")
    assert (earmark.queue(), len(shadow)) == ([], 4)
    earmark.decide(shadow[0].id, "confirm", reviewer="a")
    assert (earmark.blocks(), earmark.rules()[0].precision) == ([], 1)
    earmark.decide(shadow[1].id, "reject", reviewer="a")
    assert earmark.decide(shadow[1].id, "undo", reviewer="a").state == "shadow"
    (earmark := add_settings(trained.home, "", "shadow = true")).rescore()
    assert len(earmark.queue()) == 3


def test_audits_measure_misses_and_verdicts_precision(moderated):
    (earmark := add_settings(moderated.home, "audit_share = 1", "audit_share = 0")).rescore()
    items = earmark.queue()
    audits, sirens = [x for x in items if x.kind == "audit"], [x for x in items if x.rule == "siren"]
    assert items[-len(audits) :] == audits
    assert "engine" in ids(audits)
    assert not set(ids(audits)) & {item.upload_id for item in items if item.kind == "rule"}
    for item, decision in zip(sirens, ["confirm", "confirm", "confirm", "reject"], strict=False):
        earmark.decide(item.id, decision, reviewer="a")
    earmark.decide(audits[0].id, "relabel", labels="siren", reviewer="a")
    earmark.decide(audits[1].id, "reject", reviewer="a")
    siren, knocking = earmark.rules()
    assert (siren.precision, siren.audited, siren.missed) == (0.75, 2, 1)
    assert siren.estimated_misses == round(len(audits) / 2)
    assert (knocking.precision, knocking.audited, knocking.missed) == (None, 2, 0)


def test_a_replaced_file_leaves_the_queue(moderated, tmp_path):
    moderated.run(path := write_wav(tmp_path / "a.wav", sound("siren")))
    assert str(path) in [item.source for item in moderated.queue()]
    moderated.run(write_wav(path, np.concatenate([sound("engine"), sound("engine")])))
    assert [item.source for item in moderated.queue(state="withdrawn")] == [None]
    assert len(moderated.queue()) == 3


def test_a_rule_follows_a_renamed_class_and_one_without_a_class_is_named(moderated):
    earmark = add_settings(moderated.home, '[[rules]]\ntag = "sirn"')
    assert any('no class "sirn"' in note for note in earmark.rename_label("siren", "alarm").notes)
    assert [(rule.tag, rule.is_known) for rule in earmark.rules()] == [
        ("alarm", True),
        ("knocks", True),
        ("sirn", False),
    ]
    assert earmark.rescore().flagged == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[rules]\ntag = "a"', "double brackets"),
        ('[[rules]]\ntag = "a"\n[[rules]]\ntag = "a"', 'Two rules are called "a"'),
        ('[[rules]]\ntag = "a"\nthreshold = 80', r"rules\.1\.threshold"),
        ('[[rules]]\nname = "a"', r"rules\.1: A rule names one tag"),
        ('[webhook]\nurl = "https://a.example"\nsecret = "hunter2"', "base64"),
        ('[webhook]\nsecret = 12345\nurl = "https://a.example"', "webhook.secret"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is(tmp_path, text, message):
    (tmp_path / "earmark.toml").touch()
    with pytest.raises(EarmarkError, match=message) as raised:
        add_settings(tmp_path, text)
    assert "hunter2" not in str(raised.value) and "12345" not in str(raised.value)


def test_a_rejection_brings_the_next_event_that_the_reviewer_has_not_seen(moderated, tmp_path):
    parts = [sound("siren", 2, 2), pause(2), sound("siren", 2, 2), pause(20), sound("siren", 2, 3)]
    moderated.run(path := write_wav(tmp_path / "a.wav", np.concatenate(parts)))

    def waiting():
        return [item for item in moderated.queue() if item.source == str(path)]

    [first] = waiting()
    moderated.decide(first.id, "reject", reviewer="a")
    [second] = waiting()
    assert abs(second.start_s - first.start_s) > 20
    moderated.decide(first.id, "undo", reviewer="a")
    assert [item.id for item in waiting()] == [first.id]
    moderated.decide(first.id, "reject", reviewer="a")
    moderated.decide(second.id, "reject", reviewer="a")
    assert waiting() == []


def test_waiting_items_follow_a_new_severity(moderated):
    (earmark := add_settings(moderated.home, '"critical"', '"low"')).rescore()
    assert [item.severity for item in earmark.queue() if item.upload_id == "knocks"] == ["critical"]


def test_an_audit_labels_only_the_classes_that_it_asked_about(moderated):
    add_settings(moderated.home, "audit_share = 1", "audit_share = 0").rescore()
    earmark = add_settings(moderated.home, '[[rules]]\ntag = "engine"')
    [audit] = earmark.history("engine")[0].items
    assert [each.label for each in earmark.decide(audit.id, "reject", reviewer="a").verdict.labels] == [
        "knocks",
        "siren",
    ]
