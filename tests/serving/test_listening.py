import av
import numpy as np
import pytest

from earmark import Earmark
from earmark.demo import write_wav
from tests.helpers import QUICK_SETTINGS, RATE, answering, audio_frame, best, encode, pause, serving, sound, tone


@pytest.fixture
def earmark(trained_home):
    return Earmark(trained_home)


def test_crops_of_urls_share_downloads_and_come_back_in_order_among_files(earmark, tmp_path):
    encode(tmp_path / "a.m4a", np.concatenate([sound("siren"), sound("birds")]), "aac")  # its index is at the end
    write_wav(tmp_path / "b.wav", sound("beeps"))
    with serving(tmp_path) as (address, asked):
        rows = [f"{address}/a.m4a,2,4", "a.m4a,0,2", f"{address}/b.wav,,", f"{address}/gone,,", f"{address}/a.m4a,0,2"]
        (tmp_path / "list.csv").write_text("\n".join(["path,start,end", *rows]))
        records = earmark.tag(tmp_path / "list.csv")
    found = [record.error.kind if record.error else best(record) for record in records]
    assert found == ["birds", "siren", "beeps", "removed", "siren"]
    assert asked.count("/a.m4a") == asked.count("/b.wav")


def test_every_url_of_a_host_that_keeps_throttling_gets_a_record(trained):
    (trained.home / "earmark.toml").write_text(f"workers = 1\n{QUICK_SETTINGS}")
    with answering(lambda request: request.reply(status=429, Retry_After=3600)) as (address, asked):
        tried, untried = Earmark(trained.home).tag(f"{address}/a.wav", f"{address}/b.wav")
    assert (tried.error.kind, untried.error.kind, asked) == ("throttled", "throttled", ["/a.wav"])
    assert "was not tried" in untried.error.message


def test_sound_on_a_second_track_or_in_one_surround_channel_is_tagged(earmark, tmp_path):
    with av.open(str(tmp_path / "tracks.mkv"), "w") as container:
        streams = [container.add_stream("flac", rate=RATE, layout="mono") for _ in range(2)]
        for stream, samples in zip(streams, [pause(2), sound("siren")], strict=True):
            container.mux(stream.encode(audio_frame(samples[None], RATE, "mono")) + stream.encode(None))
    encode(tmp_path / "surround.flac", [*[pause(2)] * 5, sound("siren")], "flac")
    records = earmark.tag(tmp_path / "tracks.mkv", tmp_path / "surround.flac")
    assert [[tag.label for tag in record.tags] for record in records] == [["siren"], ["siren"]]


def test_events_follow_a_late_start_and_a_gap_and_end_with_the_file(earmark, tmp_path):
    parts = [(5, sound("siren")), (17, sound("birds", 2.137))]
    [record] = earmark.tag(encode(tmp_path / "a.mkv", None, "pcm_s16le", parts=parts, video_s=20))
    siren, birds = record.events
    assert (siren.label, birds.label) == ("siren", "birds")
    assert (siren.start_s, siren.end_s, birds.start_s, birds.end_s) == pytest.approx((5, 7, 17, 19.137), abs=0.2)
    assert birds.end_s <= record.duration_s == 19.137


def test_a_sound_of_no_known_class_gets_no_tag(earmark):
    chord = sum(tone(3, hz, 0.1) for hz in (262, 330, 392, 523))
    assert earmark.tag(chord, sample_rate=RATE)[0].tags == []


def test_several_very_small_classes_are_each_learnt_and_named(trained, tmp_path):
    pitches = {"drone": 110, "hum": 700, "whistle": 5000}
    clips = [write_wav(tmp_path / "more" / name / "a.wav", tone(2, hz)) for name, hz in pitches.items()]
    notes = " ".join(trained.run(labeled=tmp_path / "more").notes)
    assert [best(record) for record in trained.tag(clips)] == [name for name in pitches if name in notes] == [*pitches]
