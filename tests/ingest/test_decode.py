import csv
import errno
import io
import struct
import tracemalloc
import wave
from pathlib import Path

import av
import numpy as np
import psutil
import pytest

from earmark.demo import write_wav
from earmark.errors import InputError
from earmark.ingest import containers
from earmark.ingest.decode import Decoder
from earmark.ingest.items import Item
from earmark.ingest.recording import Recording
from earmark.settings import SilenceSettings
from earmark.times import WHOLE, Crop
from tests.helpers import RATE, audio_frame, encode, onset_s, pause, tone

CODECS = [
    ("wav", "pcm_s16le"),
    ("flac", "flac"),
    ("m4a", "aac"),
    ("webm", "libopus"),
    ("mp3", "mp3"),
    ("ogg", "libopus"),
]


def decoded(path, crop=WHOLE):
    return np.concatenate(list(Decoder(path, crop).blocks())) / 32768


def level(samples):
    return np.sqrt(2 * np.mean(samples**2))


def recorded(path):
    recording = Recording(Item.of(str(path)), path, SilenceSettings())
    for _ in recording.chunks():
        pass
    return recording


@pytest.mark.parametrize(("suffix", "codec"), CODECS)
@pytest.mark.parametrize("start_s", [2, 17])
def test_a_crop_starts_where_it_was_asked_to(tmp_path, suffix, codec, start_s):
    samples = np.concatenate([pause(start_s + 1, 48_000), tone(4, rate=48_000)])
    crop = decoded(encode(tmp_path / f"a.{suffix}", samples, codec, 48_000), Crop(start_s, start_s + 3))
    assert len(crop) == 3 * RATE
    assert onset_s(crop) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("suffix", "codec"), CODECS)
def test_a_whole_file_is_not_partial_and_a_crop_past_its_end_is_refused(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a.{suffix}", tone(3, rate=48_000), codec, 48_000)
    recording = recorded(path)
    assert (recording.status, recording.partial) == ("ok", False)
    assert recording.duration_s == pytest.approx(3, abs=0.05)
    for start_s in (5, 50):
        with pytest.raises(InputError, match="ends before the crop"):
            decoded(path, Crop(start_s, None))


@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le"])
def test_every_sample_format_has_the_same_level(tmp_path, codec):
    assert level(decoded(encode(tmp_path / "a.wav", [tone(1), tone(1)], codec))) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("silence_s", [0, 1])
def test_dts_in_a_wav_is_not_heard_as_noise(tmp_path, silence_s):
    frame = np.fromfile(Path(__file__).parents[1] / "fixtures" / "tone.dts", ">i2")  # five periods of 431 Hz
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, 2, 44_100, 0, "NONE", ""))
        file.writeframes(bytes(4 * 44_100 * silence_s) + frame.astype("<i2").tobytes() * 300)
    spectrum = np.abs(np.fft.rfft(decoded(tmp_path / "a.wav")[-2 * RATE : -RATE])) ** 2
    assert spectrum[421:441].sum() > 0.95 * spectrum.sum()


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    assert level(decoded(encode(tmp_path / "a.wav", [tone(1), -tone(1)], "pcm_s16le"))) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("count", "codec", "suffix"), [(6, "flac", "flac"), (8, "flac", "flac"), (8, "aac", "m4a")])
def test_sound_in_one_surround_channel_is_heard(tmp_path, count, codec, suffix):
    channels = np.zeros((count, 48_000))
    channels[4] = tone(1, rate=48_000)
    assert level(decoded(encode(tmp_path / f"a.{suffix}", channels, codec, 48_000))) > 0.05


def test_sound_on_a_second_track_is_heard(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("flac", rate=RATE, layout="mono") for _ in range(2)]
        for stream, samples in zip(streams, [pause(2), np.concatenate([pause(1), tone(2)])], strict=True):
            container.mux(stream.encode(audio_frame(samples[None], RATE, "mono")) + stream.encode(None))
    samples = decoded(tmp_path / "a.mkv")
    assert (len(samples), onset_s(samples)) == (3 * RATE, pytest.approx(1, abs=0.01))


def test_times_follow_the_timestamps_through_a_late_start_and_a_gap(tmp_path):
    parts = [(5, tone(2)), (17, tone(2))]
    recording = recorded(encode(tmp_path / "a.mkv", None, "pcm_s16le", parts=parts, video_s=20))
    np.testing.assert_allclose(np.array(recording.timeline.kept) / RATE, [[4.9, 7.1], [16.9, 19]], atol=0.02)
    assert (recording.duration_s, recording.partial) == (19, False)


def test_a_transport_stream_starts_at_zero_and_may_change_format_midway(tmp_path):
    first = encode(tmp_path / "a.ts", None, "mp2", 48_000, parts=[(1.4, tone(2, rate=48_000))])
    second = encode(tmp_path / "b.ts", [tone(3, rate=32_000)] * 2, "mp2", 32_000)
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    samples = decoded(tmp_path / "joined.ts")
    assert onset_s(samples) < 0.05
    assert len(samples) / RATE == pytest.approx(5, abs=0.15)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.webm", "libopus"), ("a.m4a", "aac"), ("a.flac", "flac"), ("a.wav", "pcm_s16le")]
)
def test_half_a_file_gives_what_decoded_and_is_partial(tmp_path, name, codec):
    noise = np.random.default_rng(0).normal(0, 0.1, 20 * 48_000)
    path = encode(tmp_path / name, noise, codec, 48_000, options={"movflags": "faststart"} if codec == "aac" else None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    recording = recorded(path)
    assert (recording.status, recording.partial) == ("ok", True)
    assert 8 < recording.duration_s < 11


@pytest.mark.parametrize("size", [0, 2**30 - 1, 0x7FFF0000, 0x7FFFF000, 2**31, 2**32 - 38, 2**32 - 1])
def test_a_wav_with_a_streaming_header_has_its_decoded_length_and_is_whole(tmp_path, size):
    data = bytearray(write_wav(tmp_path / "a.wav", tone(1)).read_bytes())
    data[4:8], data[40:44] = struct.pack("<I", min(size + 36, 2**32 - 1)), struct.pack("<I", size)
    (tmp_path / "a.wav").write_bytes(data)
    recording = recorded(tmp_path / "a.wav")
    assert (recording.duration_s, recording.partial) == (1, False)


@pytest.mark.parametrize("frames", [10, 100_000, 2**31 - 1])
def test_an_mp3_whose_declared_length_is_off_has_its_decoded_length(tmp_path, frames):
    data = bytearray(encode(tmp_path / "a.mp3", tone(3), "mp3").read_bytes())
    at = data.index(b"Info") + 8
    data[at : at + 4] = struct.pack(">I", frames)
    (tmp_path / "a.mp3").write_bytes(data)
    recording = recorded(tmp_path / "a.mp3")
    assert (recording.duration_s, recording.partial) == (pytest.approx(3, abs=0.1), False)


def test_small_jumps_in_the_timestamps_do_not_move_a_crop(tmp_path):
    parts = [(0, pause(2)), (2.08, np.concatenate([pause(3), tone(1)]))]
    path = encode(tmp_path / "a.mkv", None, "pcm_s16le", parts=parts)
    assert onset_s(decoded(path, Crop(4, 6))) == pytest.approx(1.08, abs=0.005)


@pytest.mark.parametrize("good_bytes", [10_000, 300_000])
def test_a_read_error_is_not_taken_for_damage(tmp_path, monkeypatch, good_bytes):
    class Failing(io.FileIO):
        def readinto(self, buffer):
            if self.tell() > good_bytes:
                raise OSError(errno.EIO, "Input/output error")
            return super().readinto(buffer)

    path = write_wav(tmp_path / "a.wav", tone(20))
    monkeypatch.setattr(containers.io, "FileIO", Failing)
    with pytest.raises(InputError, match="Input/output error") as raised:
        decoded(path)
    assert raised.value.kind == "unreadable"


def test_a_title_that_is_not_utf8_is_no_obstacle(tmp_path):
    path = tmp_path / "a.wav"
    write_wav(path, tone(1))
    data = path.read_bytes()
    title = b"LIST" + struct.pack("<I", 18) + b"INFOINAM" + struct.pack("<I", 6) + b"caf\xe9\xff\0"
    path.write_bytes(data[:36] + title + data[36:])
    assert len(decoded(path)) == RATE


def test_samples_that_are_not_numbers_do_not_spoil_the_rest(tmp_path):
    samples = tone(1)
    samples[100:102] = np.nan, np.inf
    assert level(decoded(encode(tmp_path / "a.wav", samples, "pcm_f32le"))) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("script", ["ffconcat version 1.0\nfile secret.wav\n", "#EXTM3U\n#EXTINF:1,\nsecret.wav\n"])
def test_a_playlist_under_a_media_name_opens_no_other_file(tmp_path, monkeypatch, script):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "secret.wav", tone(1))
    (tmp_path / "a.mp4").write_text(script)
    with pytest.raises(InputError, match="not audio or video"):
        decoded(tmp_path / "a.mp4")


@pytest.mark.parametrize(("suffix", "codec"), CODECS)
def test_random_damage_gives_sound_or_an_input_error(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a.{suffix}", tone(1, rate=48_000), codec, 48_000)
    whole, rng, outcomes = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), set()
    for reach in [60, 600, len(whole)] * 10:
        damaged = whole.copy()
        damaged[rng.integers(reach, size=4)] = rng.integers(256, size=4)
        path.write_bytes(damaged.tobytes())
        try:
            outcomes.add(recorded(path).status)
        except InputError as error:
            assert path.name in error.message
    assert "ok" in outcomes


@pytest.mark.parametrize("suffix", ["aac", "ac3", "amr", "flac", "m4a", "mp3", "ogg", "ts", "wav", "webm"])
def test_an_error_page_saved_as_media_is_a_failure(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("<html>404 Not Found</html>")
    with pytest.raises(InputError, match="damaged"):
        recorded(tmp_path / f"a.{suffix}")


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(minutes):
        path = write_wav(tmp_path / f"{minutes}.wav", np.tile(tone(60), minutes))
        tracemalloc.start()
        recorded(path)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20) < 1.2 * peak(4)


@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "minutes"), [("mp3", "mp3", RATE, 40), ("au", "pcm_s16be", 192_000, 8)]
)
def test_nor_does_ffmpegs_own_memory(tmp_path, suffix, codec, rate, minutes):
    path = encode(
        tmp_path / f"a.{suffix}",
        tone(10, rate=rate),
        codec,
        rate,
        options={"id3v2_version": "0"} if codec == "mp3" else None,
    )
    data = path.read_bytes()
    with path.open("wb") as file:
        file.write(data[:8] + b"\xff" * 4 + data[12:] if suffix == "au" else data)  # a size that is not known
        file.writelines([data[-20 * rate :] if suffix == "au" else data] * (6 * minutes - 1))
    recording = Recording(Item.of(str(path)), path, SilenceSettings())
    sizes = [psutil.Process().memory_info().rss for _ in recording.chunks()]
    assert recording.duration_s == pytest.approx(60 * minutes, rel=0.02)
    assert max(sizes) - max(sizes[:3]) < 30e6  # to keep the samples would take more than twice that


def test_real_media_files_get_their_status_and_length(data):
    with (data / "media_expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    found = {}
    for row in rows:
        try:
            recording = recorded(data / "media" / row["file"])
            found[row["file"]] = recording.status, recording.duration_s
        except InputError:
            found[row["file"]] = "failed", 0
    assert found == {row["file"]: (row["status"], pytest.approx(float(row["seconds"]), abs=0.15)) for row in rows}
