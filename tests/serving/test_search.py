import shutil
from pathlib import Path

import numpy as np
import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.serving import merging
from earmark.store import segments
from earmark.store.home import Home
from tests.helpers import RATE, earmark_command, pause, sound


def test_a_stored_file_finds_itself_and_then_its_kind(trained_home, sounds):
    hits = Earmark(trained_home).search(sounds.pool / "birds-1.wav", k=7)
    assert (Path(hits[0].source).name, hits[0].score) == ("birds-1.wav", pytest.approx(1, abs=1e-3))
    assert all("birds" in hit.source for hit in hits)
    assert len({hit.id for hit in hits}) == 7
    assert Earmark(trained_home).search(id=hits[0].id, k=6) == hits[1:]


def test_a_large_k_gives_every_upload_once(trained_home):
    hits = Earmark(trained_home).search(sound("siren"), sample_rate=RATE, k=1000)
    assert len(hits) == len({hit.id for hit in hits}) == 35
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_a_hit_in_a_long_upload_says_where(trained, tmp_path):
    needle = sound("birds", 3, seed=7)
    trained.run(write_wav(tmp_path / "long.wav", np.concatenate([sound("engine", 60), pause(10), needle])))
    hit = next(hit for hit in trained.search(needle, sample_rate=RATE, k=3) if hit.source.endswith("long.wav"))
    assert (hit.start_s, hit.end_s) == (pytest.approx(70, abs=0.2), pytest.approx(73, abs=0.3))


def test_silence_cannot_be_searched_for(trained_home):
    with pytest.raises(EarmarkError, match="no sound"):
        Earmark(trained_home).search(pause(2), sample_rate=RATE)


def test_segments_are_merged_without_losing_an_upload(trained):
    for night in range(merging.LOOSE_SEGMENTS + 2):
        trained.run(sound("siren", seed=200 + night), sample_rate=RATE)
    with Home(trained.home).reading() as db:
        assert len(segments.of_space(db, trained.status().encoder, "sound")) <= merging.LOOSE_SEGMENTS
    assert len(trained.search(sound("siren"), sample_rate=RATE, k=1000)) == 35 + merging.LOOSE_SEGMENTS + 2


def test_a_lost_index_is_rebuilt_from_parquet(trained, sounds):
    before = trained.search(sounds.new / "engine.wav")
    shutil.rmtree(trained.home / "index")
    with pytest.raises(EarmarkError, match="--rebuild"):
        trained.search(sounds.new / "engine.wav")
    said = earmark_command("--home", trained.home, "index", "--rebuild").stdout
    assert said.startswith("Rebuilt the index") and "Indexed" not in said
    assert trained.search(sounds.new / "engine.wav") == before
