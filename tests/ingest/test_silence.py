from unittest.mock import patch

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydub import AudioSegment
from pydub.silence import split_on_silence

from earmark.ingest import silence
from earmark.ingest.silence import trim
from earmark.settings import SilenceSettings
from tests.helpers import RATE, pause, tone

# Levels lie on both sides of the thresholds that are drawn.
stretches = st.lists(
    st.tuples(st.integers(1, 6000), st.sampled_from([0, 3, 90, 104, 330, 9000])), min_size=1, max_size=9
)


@st.composite
def pydub_settings(draw):
    length = draw(st.integers(10, 200))
    return {
        "min_silence_len": length,
        "silence_thresh": draw(st.sampled_from([-60, -50, -40.5])),
        "keep_silence": draw(st.integers(0, 150)),
        "seek_step": draw(st.integers(1, min(length, 25))),
    }


def noise(parts):
    rng = np.random.default_rng(0)
    return (
        np.concatenate([rng.normal(0, level, length) for length, level in parts]).clip(-32767, 32767).astype(np.int16)
    )


def kept(samples, **options):
    chunks = trim([(samples * 32767).astype(np.int16)], SilenceSettings(**options))
    return [(chunk.start / RATE, chunk.end / RATE) for chunk in chunks]


@settings(max_examples=300)
@given(stretches, pydub_settings(), st.sampled_from([500, 3001, 10**6]))
def test_trimming_keeps_just_what_pydub_keeps_however_it_is_streamed(parts, options, block):
    samples = noise(parts)
    segment = AudioSegment(samples.tobytes(), sample_width=2, frame_rate=RATE, channels=1)
    assume(len(segment) >= options["min_silence_len"])
    expected = np.frombuffer(b"".join(part.raw_data for part in split_on_silence(segment, **options)), np.int16)

    with patch.object(silence, "BLOCK", block):
        chunks = list(trim(np.array_split(samples, 3), SilenceSettings(**options, quiet_margin=0)))
    ours = np.concatenate([samples[:0], *(chunk.samples for chunk in chunks)])

    assert abs(len(expected) - len(ours)) <= 8  # pydub rounds the end to a whole millisecond
    np.testing.assert_array_equal(ours[: len(expected)], expected[: len(ours)])


@given(stretches, pydub_settings(), st.integers(0, 10**9))
def test_every_chunk_names_its_place_in_the_original(parts, options, first):
    samples = noise(parts)
    with patch.object(silence, "BLOCK", 2000):
        chunks = list(trim([samples], SilenceSettings(**options), first))
    end = first
    for chunk in chunks:
        assert chunk.start >= end
        np.testing.assert_array_equal(chunk.samples, samples[chunk.start - first : (end := chunk.end) - first])


def test_a_very_quiet_recording_is_kept_and_its_silence_is_still_trimmed():
    quiet = np.concatenate([pause(3), tone(2, level=0.001), pause(3)])
    [(start, end)] = kept(quiet)
    assert 2.8 <= start <= 3.0
    assert 5.0 <= end <= 5.2
    assert kept(quiet, quiet_margin=0) == []


def test_hiss_around_a_loud_sound_is_trimmed():
    hiss = np.random.default_rng(0).normal(0, 0.001, 3 * RATE)
    assert kept(np.concatenate([hiss, tone(1), hiss])) == [(2.9, 4.1)]


def test_a_clip_shorter_than_a_slice_is_judged_whole():
    assert kept(tone(0.04)) == [(0, 0.04)]
    assert kept(pause(0.04)) == []
