import shutil

import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.store import models
from earmark.store.home import Home
from tests.helpers import RATE, best, sound


@pytest.fixture
def holdout(tmp_path):
    for kind in ("siren", "engine"):
        for number in range(8):
            write_wav(tmp_path / "holdout" / kind / f"{number}.wav", sound(kind, seed=300 + number))
    return tmp_path / "holdout"


def with_settings(earmark, text):
    path = earmark.home / "earmark.toml"
    path.write_text(path.read_text() + text)
    return Earmark(earmark.home)


def test_wrong_labels_are_refused_on_the_hold_out_list_unless_overruled(trained, sounds, holdout):
    assert not trained.run(holdout=holdout).recogniser
    good = trained.status().model
    trained.set_labels(sorted((sounds.seed / "siren").iterdir()), labels="engine")
    report = trained.set_labels(sorted((sounds.seed / "beeps").iterdir()), labels="siren")
    assert (report.recogniser, trained.status().model) == (None, good)
    assert "on the hold-out list" in report.notes[-1]
    assert not trained.index().did_work
    assert [(version.live, version.action) for version in trained.models()][::2] == [
        (True, "promoted"),
        (False, "refused"),
    ]

    trained.promote(report.refused)
    assert best(*trained.tag(sounds.new / "beeps.wav")) == "siren"


def test_a_refused_encoder_is_not_backfilled_or_trained_again(trained, sounds, holdout, tmp_path):
    trained.run(holdout=holdout)
    live = trained.status()
    seed = shutil.copytree(sounds.seed, tmp_path / "seed")
    for old, new in (("siren", "x"), ("engine", "siren"), ("x", "engine")):
        (seed / old).rename(seed / new)
    trained.remove_labels(lists=sounds.seed)
    earmark = with_settings(trained, "\n[training]\npool_hours = 0\n")

    report = earmark.run(sounds.new, labeled=seed)
    assert (bool(report.encoder), bool(report.refused)) == (True, True)
    status = earmark.status()
    assert (status.model, status.encoder, status.indexed) == (live.model, live.encoder, status.uploads["ok"])
    assert best(*earmark.show(sounds.new / "siren.wav")) == "siren"
    assert not earmark.run().did_work
    with Home(earmark.home).reading() as db:
        assert len(models.training_contents(db, report.teacher)) == 15  # nothing of the hold-out list


def test_a_rollback_keeps_every_upload_searchable_and_stays_until_released(trained, sounds):
    first = trained.status()
    with pytest.raises(EarmarkError, match="no earlier model"):
        trained.roll_back()
    earmark = with_settings(trained, "\n[training]\nseed = 1\n")
    earmark.run(sounds.new)
    assert earmark.status().encoder != first.encoder

    assert earmark.roll_back().indexed == 6
    status = earmark.status()
    assert (status.model, status.encoder, status.pinned, status.stale) == (first.model, first.encoder, True, 0)
    assert len(earmark.search(sound("siren"), sample_rate=RATE, k=100)) == 41

    assert not earmark.set_labels(sounds.new / "siren.wav", labels="siren").recogniser
    assert earmark.run(sound("birds"), sample_rate=RATE).tagged == 1
    assert earmark.status().model == first.model
    earmark.release()
    assert earmark.run().recogniser == earmark.status().model != first.model


def test_a_new_target_precision_moves_the_thresholds_without_retraining(trained):
    report = with_settings(trained, "\n[recogniser]\ntarget_precision = 0.99\n").run()
    before, after = trained.models()
    assert (report.encoder, after.id, after.live) == (None, report.recogniser, True)
    assert all(after.classes[name].threshold > each.threshold for name, each in before.classes.items())
