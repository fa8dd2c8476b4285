import shutil

from earmark import Earmark
from earmark.demo import write_wav
from tests.helpers import QUICK_SETTINGS, sound


def with_settings(earmark, text):
    (earmark.home / "earmark.toml").write_text(f"{QUICK_SETTINGS}\n{text}")
    return Earmark(earmark.home)


def stored_audio(earmark):
    earmark.run()
    return len(list(earmark.home.rglob("*.flac")))


def test_audio_expires_unless_it_is_young_labelled_or_held_and_stays_searchable(trained, sounds):
    held, other = sorted(sounds.pool.iterdir())[:2]
    trained.hold(held)
    assert not with_settings(trained, "[retention]\naudio_days = 1").run().did_work
    earmark = with_settings(trained, "[retention]\naudio_days = 0")
    assert (earmark.run().expired_audio, stored_audio(earmark), earmark.status().expired) == (19, 16, 19)
    assert earmark.search(other)[0].source == str(other)
    assert not earmark.run(sounds.pool).did_work

    earmark.set_labels(other, labels="beeps")
    assert stored_audio(earmark) == 17


def test_a_new_encoder_reads_expired_audio_again_and_shrinks_the_index_only_by_hand(trained, tmp_path):
    for number in range(2):
        write_wav(tmp_path / f"mount{number}" / "a.wav", sound("siren", seed=number))
    with_settings(trained, "[retention]\naudio_days = 0").run(tmp_path / "mount0", tmp_path / "mount1")
    shutil.rmtree(tmp_path / "mount0")

    earmark = with_settings(trained, "[retention]\naudio_days = 0\nmodel_days = 0\n[training]\nseed = 1")
    first, report = earmark.status(), earmark.run()
    assert "files are gone: 1." in report.notes[-1]
    assert (earmark.status().model, earmark.status().indexed, stored_audio(earmark)) == (first.model, 37, 15)

    assert "search misses" in earmark.promote(report.refused).notes[0]
    assert (earmark.status().indexed, earmark.status().unsearchable) == (36, 1)
    assert not earmark.run().did_work
    earmark.roll_back()
    assert (earmark.status().model, earmark.status().indexed) == (first.model, 37)


def test_old_models_expire_except_the_one_before_and_those_whose_scores_stand(trained, sounds):
    first = trained.status()
    earmark = with_settings(trained, "[retention]\nmodel_days = 0\n[training]\nseed = 1")
    assert earmark.run().expired_models == []
    second = earmark.status().model
    vectors = len(list(earmark.home.glob("vectors/*/*")))

    expired = earmark.set_labels(next(sounds.pool.iterdir()), labels="hum").expired_models
    assert expired[:2] == [first.model, first.encoder] and expired[2].startswith("teacher")
    assert earmark.set_labels(next(sounds.pool.iterdir()), labels="buzz").expired_models == []
    assert len(list(earmark.home.glob("vectors/*/*"))) < vectors
    earmark.rescore()
    assert earmark.run().expired_models == [second]
    earmark.roll_back()
    assert "hum" in earmark.status().classes
