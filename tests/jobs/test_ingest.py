import os
import shutil

import numpy as np
import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.jobs.job import job_in
from earmark.progress import unreported
from earmark.store import labels
from earmark.store.home import Home
from tests.helpers import best, encode, pause, serving, sound, tone


def stored_audio(home):
    with job_in(Home(home), "test", unreported):
        return list(home.rglob("*.flac"))


def stored_labels(home):
    with Home(home).reading() as db:
        stated = labels.load(db)
    return sorted(name for content_id in stated.statements for name in stated.present(content_id))


def test_four_corrupt_files_are_four_failures_and_are_not_tried_again(home, tmp_path):
    for number in range(100):
        write_wav(tmp_path / "in" / f"{number}.wav", tone(0.1, 200 + number))
    for number, junk in zip((3, 40, 41, 99), (b"", b"junk", b"RIFF\0\0\0\0WAVE", bytes(5000)), strict=True):
        (tmp_path / "in" / f"{number}.wav").write_bytes(junk)
    report = Earmark(home).ingest(tmp_path / "in")
    assert (report.ingested, report.mostly_failed) == ({"ok": 96, "failed": 4}, False)
    assert all(os.path.split(failure.source)[1] in failure.error.message for failure in report.first_failures)
    assert not Earmark(home).ingest(tmp_path / "in").did_work


def test_copies_share_content_and_labels_but_each_is_an_upload(home, tmp_path):
    original = write_wav(tmp_path / "seed" / "dog" / "a.wav", tone(1))
    earmark = Earmark(home)
    earmark.ingest(shutil.copy(original, tmp_path / "copy.wav"), labeled=tmp_path / "seed")
    earmark.ingest(shutil.copy(original, tmp_path / "later.wav"))
    assert (earmark.status().uploads["ok"], earmark.status().labeled, len(stored_audio(home))) == (3, 3, 1)


def test_a_replaced_file_is_read_again_and_inherits_no_label(home, tmp_path):
    path = write_wav(tmp_path / "seed" / "dog" / "a.wav", tone(1))
    earmark = Earmark(home)
    earmark.ingest(labeled=tmp_path / "seed")
    os.utime(path, (0, 0))
    assert not earmark.ingest(path).did_work
    write_wav(path, tone(2))
    assert earmark.ingest(path).ingested == {"ok": 1}
    assert (earmark.show(path)[0].duration_s, stored_labels(home), len(stored_audio(home))) == (2, [], 1)


def test_a_mount_that_is_away_loses_nothing_and_what_was_missing_is_read_later(home, tmp_path):
    write_wav(tmp_path / "mount" / "a.wav", tone(1))
    (tmp_path / "seed.csv").write_text("path,label\nmount/a.wav,dog\nmount/b.wav,cat")
    earmark = Earmark(home)
    assert earmark.ingest(labeled=tmp_path / "seed.csv").ingested == {"ok": 1, "failed": 1}

    (tmp_path / "mount").rename(tmp_path / "away")
    assert "could not be reached" in earmark.ingest(labeled=tmp_path / "seed.csv").notes[-1]
    assert stored_labels(home) == ["dog"]

    write_wav((tmp_path / "away").rename(tmp_path / "mount") / "b.wav", tone(2))
    assert earmark.ingest(labeled=tmp_path / "seed.csv").ingested == {"ok": 1}
    assert stored_labels(home) == ["cat", "dog"]


def test_reading_a_list_again_replaces_its_labels_and_no_others(home, tmp_path):
    for number, name in enumerate("abc"):
        write_wav(tmp_path / f"{name}.wav", tone(1 + number))
    (tmp_path / "one.csv").write_text("path,label\na.wav,dog\nb.wav,cat")
    (tmp_path / "two.csv").write_text("path,label\nc.wav,owl")
    Earmark(home).ingest(labeled=[tmp_path / "one.csv", tmp_path / "two.csv"])
    (tmp_path / "one.csv").write_text("path,label\na.wav,wolf")
    assert Earmark(home).ingest(labeled=tmp_path / "one.csv").labels_changed
    assert stored_labels(home) == ["owl", "wolf"]


def test_a_moved_seed_takes_over_from_the_old_one(home, tmp_path):
    for number, name in enumerate(["dog_bark", "rain"]):
        write_wav(tmp_path / "seed" / name / "a.wav", tone(1 + number))
    Earmark(home).ingest(labeled=tmp_path / "seed")
    copy = shutil.copytree(tmp_path / "seed", tmp_path / "seed2")
    (copy / "dog_bark").rename(copy / "dog")
    assert "labels remove --list" in Earmark(home).ingest(labeled=copy).notes[0]
    shutil.rmtree(tmp_path / "seed")
    Earmark(home).ingest(labeled=copy)
    assert stored_labels(home) == ["dog", "rain"]


def test_letter_case_makes_no_second_class_and_an_event_past_the_end_no_label(home, tmp_path):
    write_wav(tmp_path / "seed" / "rain" / "a.wav", tone(1))
    write_wav(tmp_path / "b.wav", tone(2))
    write_wav(tmp_path / "c.wav", tone(3))
    (tmp_path / "more.csv").write_text("path,label,event_start,event_end\nb.wav,RAIN,,\nc.wav,RAIN,1500,2500")
    report = Earmark(home).ingest(labeled=[tmp_path / "seed", tmp_path / "more.csv"])
    assert (stored_labels(home), Earmark(home).status().labeled) == (["rain", "rain"], 2)
    assert "c.wav are not used" in report.notes[0]


def test_a_missing_folder_stops_every_job_and_an_empty_one_is_noted(home, tmp_path):
    for _ in range(2):
        with pytest.raises(EarmarkError, match="does not exist"):
            Earmark(home).run(tmp_path / "mount")
    (tmp_path / "mount").mkdir()
    assert "no audio or video" in Earmark(home).run(tmp_path / "mount").notes[0]


def test_two_sources_under_one_id_are_refused_before_anything_is_stored(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,path\nx,{name}.wav")
    with pytest.raises(EarmarkError, match="names both"):
        Earmark(tmp_path / "home").ingest(tmp_path / "a.csv", tmp_path / "b.csv")
    assert not (tmp_path / "home").exists()


def test_any_file_name_is_ordinary(home, tmp_path):
    for number, name in enumerate([os.fsdecode(b"caf\xe9.wav"), "[b]old: 100%?.wav", "-日本\n語.wav"]):
        write_wav(tmp_path / "in" / name, tone(1 + number))
    assert Earmark(home).ingest(tmp_path / "in").ingested == {"ok": 3}
    assert not Earmark(home).ingest(tmp_path / "in").did_work


def test_a_crop_of_a_url_is_ingested_once_and_tagged_at_its_original_time(trained, tmp_path):
    encode(
        tmp_path / "a.webm",
        np.concatenate([sound("birds", 17), pause(2), sound("siren", 3), sound("beeps")]),
        "libopus",
    )
    with serving(tmp_path) as (address, asked):
        (tmp_path / "list.csv").write_text(f"id,url,start,end\nclip,{address}/a.webm,17.5,22")
        trained.run(tmp_path / "list.csv")
        asked.clear()
        assert not trained.run(tmp_path / "list.csv").did_work
    [record] = trained.show("clip")
    assert (record.duration_s, best(record), asked) == (4.5, "siren", [])
    assert (record.events[0].start_s, record.events[0].end_s) == (pytest.approx(18.9, abs=0.05), 22)


def test_labels_outlast_an_emptied_class_folder_and_a_file_that_is_being_rewritten(home, tmp_path):
    dog, _ = (write_wav(tmp_path / "seed" / name / "a.wav", tone(1 + n)) for n, name in enumerate(["dog", "cat"]))
    whole, earmark = write_wav(own := tmp_path / "own.wav", tone(3)).read_bytes(), Earmark(home)
    earmark.ingest(own, labeled=tmp_path / "seed")
    earmark.set_labels(own, labels="owl")
    dog.unlink()
    for size in (0, len(whole) // 2, len(whole)):
        own.write_bytes(whole[:size])
        assert "seed/dog is empty" in earmark.ingest(own, labeled=tmp_path / "seed").notes[-1]
    assert stored_labels(home) == ["cat", "dog", "owl"]


def test_a_looping_link_or_a_stray_catalogue_costs_no_other_file(home, tmp_path):
    write_wav(tmp_path / "in" / "a.wav", tone(1))
    (tmp_path / "in" / "loop").symlink_to("loop")
    (tmp_path / "in" / "catalogue.sqlite").write_text("an upload")
    assert Earmark(home).ingest(tmp_path / "in").ingested == {"ok": 1, "failed": 2}
