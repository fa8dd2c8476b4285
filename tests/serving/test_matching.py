import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.ingest.samples import Chunk, regroup
from earmark.serving.fingerprints import DENSE, STORED
from earmark.times import Timeline
from tests.helpers import QUICK_SETTINGS, RATE, degraded, pause, recording, sound, tone

LONG = np.concatenate([recording(12, 1), pause(5), recording(12, 2)])


@pytest.fixture(scope="module")
def archive(tmp_path_factory, ray_running):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "earmark.toml").write_text(QUICK_SETTINGS)
    sounds = {"long": LONG, "short": recording(4, 3), "hum": tone(6, 100) + recording(6, 4) / 30}
    sounds |= {f"{kind}-{seed}": sound(kind, 5, seed) for kind in ("siren", "engine", "knocks") for seed in (1, 2)}
    rows = [f"{name},{write_wav(folder / f'{name}.wav', samples)},," for name, samples in sounds.items()]
    (folder / "list.csv").write_text("\n".join(["id,path,start,end", *rows, "crop,long.wav,18,28"]))
    Earmark(folder).run(folder / "list.csv")
    return Earmark(folder)


@given(st.lists(st.integers(1, 300_000), min_size=2, max_size=4), st.integers(5000, 400_000))
@settings(max_examples=10)
def test_prints_have_a_span_each_however_the_audio_is_chunked(lengths, size):
    edges = np.cumsum(lengths)[: len(lengths) // 2 * 2].reshape(-1, 2).tolist()
    noise = np.random.default_rng(0).integers(-9000, 9000, sum(lengths), np.int16)
    whole = [Chunk(start, noise[start:end]) for start, end in edges]
    parts = [Chunk(x.start + n * size, part) for x in whole for n, part in enumerate(regroup([x.samples], size))]
    for grid in (STORED, DENSE):
        assert len(prints := grid.prints(whole)) == len(grid.spans(Timeline.of(edges)))
        assert np.allclose(grid.prints(parts), prints, atol=1e-4)


@pytest.mark.parametrize(("start_s", "ids"), [(3.217, ["long"]), (20.04, ["crop", "long"]), (10.5, ["long"])])
def test_a_degraded_excerpt_is_found_at_its_time_in_the_original(archive, tmp_path, start_s, ids):
    matches = archive.matches(degraded(tmp_path / "query.webm", LONG[round(start_s * RATE) :][: 5 * RATE]))
    assert sorted(match.id for match in matches) == ids
    assert [match.offset_s for match in matches] == pytest.approx([start_s] * len(ids), abs=0.05)


def test_a_compilation_matches_the_upload_inside_it(archive):
    [match] = archive.matches(np.concatenate([recording(7, 8), recording(4, 3), recording(5, 9)]), sample_rate=RATE)
    assert (match.id, match.offset_s) == ("short", pytest.approx(-7, abs=0.05))
    assert (match.start_s, match.end_s) == pytest.approx((0, 4), abs=1)


@pytest.mark.parametrize("kind", ["siren", "engine", "knocks"])
def test_what_only_sounds_similar_is_no_match(archive, kind):
    assert archive.search(other := sound(kind, 5, 3), sample_rate=RATE)[0].id.startswith(kind)
    assert archive.matches(other, sample_rate=RATE) == []
    assert [match.id for match in archive.matches(sound(kind, 5, 2), sample_rate=RATE)] == [f"{kind}-2"]


def test_a_shared_hum_is_no_match(archive):
    assert archive.matches(tone(6, 100) + recording(6, 5) / 30, sample_rate=RATE) == []


def test_a_stored_upload_finds_its_copies_and_not_itself(archive):
    assert [(match.id, round(match.offset_s)) for match in archive.matches(id="crop")] == [("long", 18)]


def test_silence_and_damage_are_named(archive, tmp_path):
    with pytest.raises(EarmarkError, match="no sound to match"):
        archive.matches(pause(2), sample_rate=RATE)
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(EarmarkError, match="not audio or video"):
        archive.matches(tmp_path / "a.mp4")
