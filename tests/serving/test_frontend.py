import numpy as np
import torchaudio
from hypothesis import given
from hypothesis import strategies as st

from earmark.ingest.samples import Chunk
from earmark.serving.frontend import FFT, LOWEST_HZ, MELS, TILE, cut_tiles, log_mel, mel_filters, tile_spans
from earmark.times import Timeline
from tests.helpers import RATE, sound

ORIGINAL = np.random.default_rng(0).integers(-30_000, 30_000, 10 * TILE).astype(np.int16)
edges = st.sets(st.integers(0, 10 * TILE) | st.integers(0, 40).map(lambda n: n * TILE // 4), min_size=2, max_size=8)


def test_the_filters_are_torchaudios():
    expected = torchaudio.functional.melscale_fbanks(FFT // 2 + 1, LOWEST_HZ, 8000, MELS, RATE, "slaney", "slaney")
    np.testing.assert_allclose(mel_filters(), expected, atol=1e-6)


def test_volume_changes_nothing():
    audio = sound("engine")[None, :TILE]
    np.testing.assert_allclose(log_mel(audio), log_mel(audio / 100), atol=1e-3)


@given(edges.map(sorted), st.integers(1000, 5 * TILE))
def test_each_tile_holds_the_sound_of_its_span_and_the_spans_are_just_what_was_kept(edges, step):
    kept = tuple(zip(edges[::2], edges[1::2], strict=False))
    chunks = [Chunk(at, ORIGINAL[at : min(at + step, end)]) for start, end in kept for at in range(start, end, step)]
    spans = (tile_spans(Timeline(kept)) * RATE).round().astype(int)

    covered = np.concatenate([np.arange(*span) for span in spans])
    np.testing.assert_array_equal(covered, np.concatenate([np.arange(*stretch) for stretch in kept]))
    for tile, (start, end) in zip(np.concatenate(list(cut_tiles(chunks))), spans, strict=True):
        own = ORIGINAL[start:end][:TILE]
        assert np.array_equal(tile[: len(own)], own) or np.array_equal(tile[-len(own) :], own)
