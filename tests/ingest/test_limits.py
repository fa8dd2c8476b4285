import os
import struct

import av
import numpy as np
import pytest

from earmark import Settings
from earmark.demo import write_wav
from earmark.errors import InputError
from earmark.ingest import capture
from earmark.ingest.decode import Decoder
from earmark.ingest.items import Item
from earmark.times import Crop
from tests.helpers import RATE, audio_frame, encode, tone

HOUR = 3600


def wav(path, channels, rate, size):
    """Eight-bit, and sparse on disk."""
    form = struct.pack("<IHHIIHH", 16, 1, channels, rate, channels * rate, channels, 8)
    path.write_bytes(b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + form + b"data" + struct.pack("<I", size))
    os.truncate(path, 44 + size)
    return path


def length_s(path, crop=None):
    return sum(map(len, Decoder(path, crop or Crop()).blocks())) / RATE


def refusal(path):
    with pytest.raises(InputError) as raised:
        next(Decoder(path).blocks())
    assert raised.value.kind == "too_large"
    return raised.value.message


def test_a_day_is_ordinary(tmp_path):
    parts = [(0, tone(1)), (24 * HOUR - 1, tone(1))]
    assert length_s(encode(tmp_path / "a.mkv", None, "pcm_s16le", parts=parts)) == 24 * HOUR


def test_too_long_a_file_is_refused_before_it_is_decoded_but_may_be_cropped(tmp_path):
    path = encode(tmp_path / "a.mkv", None, "pcm_s16le", parts=[(0, tone(20)), (101 * HOUR, tone(2))])
    assert "100 hours" in refusal(path)
    assert length_s(path, Crop(101 * HOUR + 1, None)) == 1


def test_a_header_that_only_claims_too_much_is_no_reason_to_refuse(tmp_path):
    data = bytearray(encode(tmp_path / "a.mkv", tone(2), "pcm_s16le").read_bytes())
    at = data.index(b"\x44\x89\x88") + 3
    data[at : at + 8] = struct.pack(">d", 1000 * 500 * HOUR)
    (tmp_path / "a.mkv").write_bytes(data)
    assert length_s(tmp_path / "a.mkv") == 2


def test_a_large_file_is_refused_before_it_is_hashed(tmp_path, monkeypatch):
    monkeypatch.delattr(capture, "_file_digest")
    os.truncate(huge := write_wav(tmp_path / "huge.wav", tone(1)), 2 * 10**12)
    long = wav(tmp_path / "long.wav", 1, 8000, 101 * HOUR * 8000)
    by_size, by_length = capture.identify(Settings(), [Item.of(str(huge)), Item.of(str(long))])
    assert (by_size.kind, by_length.kind) == ("too_large", "too_large")
    assert "2,000 GB" in by_size.message
    assert "100 hours" in by_length.message


def test_channels_are_limited(tmp_path):
    assert length_s(wav(tmp_path / "a.wav", 64, RATE, 64 * RATE)) == 1
    assert "65 channels" in refusal(wav(tmp_path / "b.wav", 65, RATE, 65 * RATE))


def test_tracks_are_limited_and_the_last_is_heard(tmp_path):
    def with_tracks(count):
        with av.open(str(tmp_path / "a.mkv"), "w") as container:
            streams = [container.add_stream("pcm_s16le", rate=RATE, layout="mono") for _ in range(count)]
            for stream in streams:
                samples = tone(0.1, level=0.5 * (stream is streams[-1]))
                container.mux(stream.encode(audio_frame(samples[None], RATE, "mono")))
        return tmp_path / "a.mkv"

    assert np.concatenate(list(Decoder(with_tracks(64)).blocks())).max() == pytest.approx(2**14 / 64, abs=2)
    assert "65 audio tracks" in refusal(with_tracks(65))
