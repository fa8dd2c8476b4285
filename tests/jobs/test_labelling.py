import shutil
from datetime import UTC, datetime

import pytest

from earmark import EarmarkError
from earmark.demo import SOUNDS, write_wav
from earmark.serving import examples
from earmark.store.home import Home
from tests.helpers import best, sound, tone


def tags(record):
    return [tag.label for tag in record.tags]


def test_a_new_class_reaches_the_recogniser_and_then_old_uploads_without_retraining(trained, tmp_path):
    hums = [write_wav(tmp_path / f"{hz}.wav", tone(2, hz) + tone(2, 2.5 * hz, 0.2)) for hz in (290, 300, 310, 305)]
    trained.run(hums)
    before = trained.status()

    report = trained.set_labels(hums[:3], labels="hum")
    assert (report.teacher, report.encoder, report.indexed, report.tagged) == (None, None, 0, 0)
    assert [tags(record) for record in trained.tag(hums[3], write_wav(tmp_path / "a.wav", sound("birds")))] == [
        ["hum"],
        ["birds"],
    ]
    assert (trained.status().stale, trained.show(hums[3])[0].model) == (39, before.model)

    preview = trained.rescore(dry_run=True)
    assert (preview.gained["hum"], trained.status().stale) == (4, 39)
    shutil.rmtree(trained.home / "audio")  # rescoring must not need it
    assert trained.rescore().gained == preview.gained
    assert (tags(*trained.show(hums[3])), trained.status().stale, trained.status().encoder) == (
        ["hum"],
        0,
        before.encoder,
    )


def test_a_refit_does_not_embed_the_generated_sounds_again(trained, sounds, monkeypatch):
    monkeypatch.delattr(examples, "foreign_windows")
    assert trained.set_labels(sounds.pool / "siren-0.wav", labels="siren").recogniser


def test_since_limits_a_rescore_to_recent_uploads(trained, sounds):
    moment = datetime.now(UTC).astimezone().replace(tzinfo=None)
    trained.run(sounds.new)
    trained.set_labels(sounds.new / "siren.wav", labels="siren")
    assert (trained.rescore(since=moment).rescored, trained.status().stale) == (6, 35)


def test_a_correction_outlasts_its_list_and_overrules_the_teachers_guesses(trained, sounds):
    trained.set_labels(sorted((sounds.seed / "engine").iterdir()), labels="Knocks")
    trained.ingest(labeled=sounds.seed)
    assert best(*trained.tag(sounds.new / "engine.wav")) == "knocks"
    assert not trained.index().recogniser


def test_a_rename_holds_when_the_list_is_read_again_and_can_be_undone(trained, sounds):
    trained.rename_label("siren", "alarm")
    assert not trained.run(sounds.pool, labeled=sounds.seed).did_work
    assert tags(*trained.tag(sounds.new / "siren.wav")) == ["alarm"]
    assert {label.label for label in trained.labels()} == {"alarm", *SOUNDS} - {"siren"}
    trained.rename_label("alarm", "siren")
    assert trained.status().classes == sorted(SOUNDS)
    with pytest.raises(EarmarkError, match="The classes are: beeps"):
        trained.rename_label("owl", "bird")


def test_removed_labels_come_back_with_their_list_as_the_note_warns(trained, sounds):
    report = trained.remove_labels(sounds.seed / "siren" / "0.wav")
    assert (trained.status().labeled, str(sounds.seed) in report.notes[0]) == (14, True)
    trained.ingest(labeled=sounds.seed)
    assert trained.status().labeled == 15
    report = trained.remove_labels(lists=sounds.seed)
    assert (trained.labels(), "stays live" in report.notes[0]) == ([], True)


def test_a_label_is_stored_while_a_job_runs_and_learnt_later(trained, sounds):
    with Home(trained.home).locked():
        assert "A job is running" in trained.set_labels(sounds.pool / "siren-0.wav", labels="siren").notes[0]
    assert trained.status().labeled == 16
    assert trained.index().recogniser


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "none|siren"}, "alone"),
        ({"labels": " "}, "needs a name"),
        ({"labels": "x", "span": (9, 12)}, "no sound from"),
    ],
)
def test_a_wrong_label_changes_nothing(trained, sounds, options, message):
    with pytest.raises(EarmarkError, match=message):
        trained.set_labels(sounds.pool / "siren-0.wav", **options)
    assert trained.status().labeled == 15
