import hashlib

import numpy as np
import pytest
from pydub import AudioSegment
from scipy.signal import lfilter

from earmark import Earmark, UsageError
from earmark.demo import SOUNDS, write_wav
from earmark.serving import listening
from tests.helpers import RATE, best, encode, pause, sound


@pytest.fixture
def earmark(trained_home):
    return Earmark(trained_home)


def events(record):
    return [
        (event.label, pytest.approx(event.start_s, abs=0.2), pytest.approx(event.end_s, abs=0.2))
        for event in record.events
    ]


@pytest.mark.parametrize("kind", SOUNDS)
def test_a_new_sound_gets_its_tag_and_topic(earmark, kind):
    [record] = earmark.tag(sound(kind), sample_rate=RATE)
    assert [tag.label for tag in record.tags] == [kind]
    assert record.topics[0].topic == kind
    assert list(record.scores) == sorted(SOUNDS)


def test_two_sounds_that_overlap_are_both_found(earmark):
    audio = np.concatenate([sound("engine", 6), pause(3)]) + np.concatenate([pause(3), sound("birds", 6)])
    engine, birds = earmark.tag(audio / 2, sample_rate=RATE)[0].events
    assert (engine.label, birds.label) == ("engine", "birds")
    assert (engine.start_s, birds.end_s) == pytest.approx((0, 9), abs=1)
    assert birds.start_s < engine.end_s


def test_noise_gets_no_tag(earmark):
    white = np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    brown = lfilter([0.1], [1, -0.98], white)
    assert [record.tags for record in earmark.tag(white, brown, sample_rate=RATE)] == [[], []]


def test_a_two_second_event_in_an_hour_of_noise_gets_through_at_its_time(earmark):
    audio = np.random.default_rng(0).standard_normal(3600 * RATE, np.float32) * 0.01
    audio[3000 * RATE : 3002 * RATE] += sound("siren")
    [event] = earmark.tag(audio, sample_rate=RATE)[0].events
    assert (event.label, event.start_s, event.end_s) == (
        "siren",
        pytest.approx(3000, abs=1),
        pytest.approx(3002, abs=1),
    )


def test_events_lie_where_they_are_in_the_original_after_a_crop_and_silence(earmark, tmp_path):
    write_wav(
        tmp_path / "a.wav", np.concatenate([sound("birds"), pause(98), sound("knocks", 3), pause(200), sound("siren")])
    )
    (tmp_path / "list.csv").write_text("path,start\na.wav,50")
    [record] = earmark.tag(tmp_path / "list.csv")
    assert events(record) == [("knocks", 100, 103), ("siren", 303, 305)]
    assert record.duration_s == 255
    assert record.events[-1].end_s <= 305


def test_files_arrays_and_audio_segments_agree(earmark, tmp_path):
    path = write_wav(tmp_path / "a.wav", sound("beeps"))
    segment = AudioSegment.from_wav(path)
    pcm = np.array(segment.get_array_of_samples())
    stereo = np.stack([pcm, -pcm])
    records = earmark.tag(path, segment, segment.set_channels(2), pcm, pcm / 32768, stereo, stereo.T, sample_rate=RATE)
    assert [record.scores for record in records] == [records[0].scores] * 7
    assert best(*earmark.tag(segment.set_frame_rate(44_100).set_sample_width(4))) == "beeps"


def test_an_array_needs_its_rate(earmark):
    with pytest.raises(UsageError, match="sample_rate"):
        earmark.tag(sound("beeps"))


def test_tag_gives_what_the_job_stored(earmark, sounds):
    tagged = earmark.tag(sounds.pool)
    stored = earmark.show(*(record.id for record in tagged))
    for fresh, kept in zip(tagged, stored, strict=True):
        assert fresh.scores == pytest.approx(kept.scores, abs=1e-4)
        assert (events(fresh), fresh.model) == ([(x.label, x.start_s, x.end_s) for x in kept.events], kept.model)


def test_several_processes_give_the_same_records_in_order(earmark, sounds, monkeypatch):
    alone = earmark.tag(sounds.new)
    monkeypatch.setattr(listening, "WORTH_PROCESSES_BYTES", 0)
    assert [(x.id, best(x)) for x in earmark.tag(sounds.new)] == [(x.id, best(x)) for x in alone]


def test_odd_inputs_each_get_a_record(earmark, tmp_path):
    (tmp_path / "broken.mp4").write_text("no")
    inputs = [
        write_wav(tmp_path / "blip.wav", sound("beeps", 0.04)),
        write_wav(tmp_path / "silent.wav", pause(2)),
        write_wav(tmp_path / "empty.wav", pause(0)),
        tmp_path / "broken.mp4",
        tmp_path / "gone.wav",
        encode(tmp_path / "video.mp4", sound("siren"), "aac", video_s=2),
    ]
    records = earmark.tag(inputs)
    assert [record.status for record in records] == ["ok", "silent", "no_audio", "failed", "failed", "ok"]
    assert [record.error.kind for record in records if record.error] == ["undecodable", "missing"]
    assert (records[1].tags, records[1].scores) == ([], dict.fromkeys(SOUNDS, 0))
    assert best(records[-1]) == "siren"


def test_tagging_stores_nothing(earmark, sounds):
    def snapshot():
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in earmark.home.rglob("*") if path.is_file()}

    before = snapshot()
    earmark.tag(sounds.new)
    assert snapshot() == before
