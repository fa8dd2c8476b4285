import errno
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark import Settings
from earmark.demo import write_wav
from earmark.ingest.capture import capture
from earmark.ingest.flac import read_flac, read_span, write_flac
from earmark.ingest.items import Item
from earmark.ingest.samples import Chunk
from earmark.store.files import Files
from earmark.times import Span, Timeline, to_seconds


@given(st.sets(st.integers(0, 100_000), min_size=2, max_size=8))
def test_stored_audio_comes_back_sample_for_sample_at_its_places(edges):
    original = np.random.default_rng(0).integers(-32768, 32768, 100_000).astype(np.int16)
    edges = sorted(edges)
    kept = tuple(zip(edges[::2], edges[1::2], strict=False))
    file = io.BytesIO()
    write_flac((Chunk(start, original[start:end]) for start, end in kept), file)
    chunks = list(read_flac(io.BytesIO(file.getvalue()), Timeline(kept)))
    assert tuple((chunk.start, chunk.end) for chunk in chunks) == kept
    assert all(np.array_equal(chunk.samples, original[chunk.start : chunk.end]) for chunk in chunks)


@pytest.mark.parametrize("room", [0, 50_000, 390_000])
def test_a_full_disk_is_an_os_error_and_not_the_inputs_failure(tmp_path, monkeypatch, room):
    class Full(io.BytesIO):
        def write(self, data):
            if self.tell() + len(data) > room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    noise = np.random.default_rng(0).uniform(-0.99, 0.99, 200_000)
    monkeypatch.setattr(Files, "create", lambda *_: Full())
    with pytest.raises(OSError, match="No space left"):
        capture(Files.in_folder(tmp_path), Settings(), [Item.of(str(write_wav(tmp_path / "a.wav", noise)))])


@given(st.lists(st.integers(1, 200_000), min_size=2, max_size=6), st.integers(0, 900_000), st.integers(1, 100_000))
@settings(max_examples=25)
def test_any_span_is_read_back_with_its_silence(lengths, start, count):
    edges = np.cumsum(lengths)[: len(lengths) // 2 * 2].reshape(-1, 2).tolist()
    original = np.zeros(2_000_000, np.int16)
    for begin, end in edges:
        original[begin:end] = np.random.default_rng(begin).integers(-9000, 9000, end - begin)
    write_flac([Chunk(begin, original[begin:end]) for begin, end in edges], file := io.BytesIO())
    span = Span(to_seconds(start), to_seconds(start + count))
    assert np.array_equal(read_span(io.BytesIO(file.getvalue()), Timeline.of(edges), span), original[start:][:count])
