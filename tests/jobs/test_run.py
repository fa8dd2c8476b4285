import csv
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import SOUNDS, write_wav
from earmark.store import versions
from tests.helpers import RATE, best, sound


def test_one_run_labels_the_pool_and_a_second_does_nothing(trained, sounds):
    status = trained.status()
    assert (status.uploads["ok"], status.labeled, status.indexed) == (35, 15, 35)
    assert 15 <= status.pseudo_labeled <= 20
    assert not trained.run(sounds.pool, labeled=sounds.seed).did_work
    assert trained.status() == status
    assert not list(trained.home.rglob("frames"))


def test_pseudo_labels_are_soft_and_name_their_teacher(trained_home):
    rows = pq.read_table(trained_home / "pseudo_labels").to_pylist(maps_as_pydicts="strict")
    assert len(rows) == 20
    for row in rows:
        assert row["teacher"] == Earmark(trained_home).runs()[0].report.teacher
        assert list(row["scores"]) == sorted(SOUNDS)
        assert 0 < row["confidence"] == max(row["scores"].values()) < 1


def test_a_later_night_touches_only_what_is_new(trained, sounds):
    report = trained.run(sounds.pool, sounds.new, labeled=sounds.seed)
    assert (report.ingested, report.indexed, report.tagged) == ({"ok": 6}, 6, 6)
    assert (report.teacher, report.encoder, report.recogniser, report.pool_heard) == (None, None, None, 0)


def test_without_labels_search_works_and_labels_can_follow_stage_by_stage(home, sounds):
    earmark = Earmark(home)
    assert earmark.run(sounds.pool).indexed == 20
    assert all("engine" in hit.source for hit in earmark.search(sounds.new / "engine.wav", k=3))
    with pytest.raises(EarmarkError, match="--labeled"):
        earmark.tag(sounds.new)
    with pytest.raises(EarmarkError, match="nothing to learn from"):
        earmark.train()
    zero = earmark.status().encoder

    earmark.ingest(labeled=sounds.seed)
    assert earmark.train().teacher
    report = earmark.pseudo_label()
    assert (report.pool_heard, earmark.status().encoder) == (20, zero)
    assert earmark.index().indexed == 35
    assert earmark.status().encoder == report.encoder
    assert best(*earmark.tag(sounds.new / "birds.wav")) == "birds"
    assert not any(each.did_work for each in (earmark.train(), earmark.pseudo_label(), earmark.index(), earmark.run()))


def test_the_old_model_serves_until_the_new_one_is_whole(trained, sounds, monkeypatch):
    before = trained.tag(sounds.new), trained.search(sounds.new / "siren.wav")
    settings = trained.home / "earmark.toml"
    settings.write_text(settings.read_text() + "\n[training]\nseed = 1\n")
    with monkeypatch.context() as patch:
        patch.setattr(versions, "decide", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            Earmark(trained.home).run()
    assert (trained.tag(sounds.new), trained.search(sounds.new / "siren.wav")) == before

    report = Earmark(trained.home).run()
    assert (report.teacher, report.indexed, report.tagged) == (None, 0, 35)
    assert trained.show(sounds.pool / "siren-0.wav")[0].model == report.recogniser != before[0][0].model


def test_a_moved_home_works_without_its_sources(trained, tmp_path):
    moved = Earmark(shutil.move(trained.home, tmp_path / "else where?"))
    assert moved.run(sound("knocks"), sample_rate=RATE).tagged == 1
    assert best(*moved.tag(sound("beeps"), sample_rate=RATE)) == "beeps"


def test_one_clip_of_one_class_is_learnt_and_what_is_weak_is_named(home, tmp_path):
    write_wav(tmp_path / "a.wav", sound("siren"))
    (tmp_path / "seed.csv").write_text("path,label\na.wav,siren")
    (tmp_path / "more.csv").write_text("path,label\ngone.wav,owl")
    report = Earmark(home).run(labeled=[tmp_path / "seed.csv", tmp_path / "more.csv"])
    assert [note.rpartition(": ")[2] for note in report.notes[:3]] == ["owl.", "siren.", "siren."]
    records = Earmark(home).tag(tmp_path / "a.wav", sound("knocks"), sample_rate=RATE)
    assert [len(record.tags) for record in records] == [1, 0]


def test_timed_and_overlapping_labels_of_a_single_recording_are_learnt(home, tmp_path):
    both = sound("siren", 4, 1) + sound("knocks", 4, 1)
    parts = [sound("engine", 4), sound("siren", 4, 2), both / 2, sound("knocks", 4, 2)]
    write_wav(tmp_path / "a.wav", np.concatenate(parts))
    (tmp_path / "seed.csv").write_text("path,label,event_start,event_end\na.wav,siren,4,12\na.wav,knocks,8,16")
    earmark = Earmark(home)
    earmark.run(labeled=tmp_path / "seed.csv")
    records = earmark.tag(parts, sample_rate=RATE)
    tags = [sorted(tag.label for tag in record.tags) for record in records]
    assert tags == [[], ["siren"], ["knocks", "siren"], ["knocks"]]
    assert records[1].scores["knocks"] < 0.65  # four seconds of the siren alone count beside the generated sounds


def test_real_clips_are_learnt_with_the_default_backbones(data, tmp_path, ray_running):
    with (data / "esc10" / "clips.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"] in ("rain", "rooster", "chainsaw", "baby_cry")]
    paths = {fold: [data / "esc10" / row["path"] for row in rows if row["fold"] == fold] for fold in "123"}
    (tmp_path / "seed.csv").write_text("path,label\n" + "".join(f"{x},{x.parent.name}\n" for x in paths["2"][::3]))
    (tmp_path / "earmark.toml").write_text("[teacher]\nsteps = 100\n[student]\nsteps = 20")
    earmark = Earmark(tmp_path)
    earmark.run(paths["3"], labeled=tmp_path / "seed.csv")
    right = [best(record) == path.parent.name for record, path in zip(earmark.tag(paths["1"]), paths["1"], strict=True)]
    assert np.mean(right) >= 0.85
