import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from earmark.ingest.flac import read_flac, write_flac
from earmark.ingest.samples import Chunk
from earmark.times import Timeline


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
