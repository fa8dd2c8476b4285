import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.jobs import backfill
from earmark.jobs.job import job_in
from earmark.progress import unreported
from earmark.store import contents, models, outputs, uploads
from earmark.store.home import Home
from tests.helpers import earmark_command, serving, sound


def traces(earmark, source):
    """A piece of an upload's FLAC, and each of its vectors under every encoder."""
    home = Home(earmark.home)
    with home.reading() as db:
        [upload] = uploads.by_source(db, str(source))
        content = contents.by_ids(db, [upload.content_id])[upload.content_id]
        tables = list(outputs.read(db, home.files, models.ids_of_kind(db, "encoder"), [content.id]))
    vectors = [np.float32(vector).tobytes() for table in tables for vector in table["vector"].to_pylist()]
    return [home.files.read(content.audio_file)[-200:], *vectors]


def holders(earmark, pieces):
    """The kinds of file that hold any of them, looking inside Parquet's compression."""
    files, found = Home(earmark.home).files, set()
    for name in files.names(""):
        data = files.read(name)
        if name.startswith("vectors/"):
            data = np.float32(pq.read_table(pa.BufferReader(data))["vector"].to_pylist()).tobytes()
        if any(piece in data for piece in pieces):
            found.add(name.partition("/")[0])
    return found


def found_sources(earmark, query):
    return {hit.source for hit in earmark.search(query, k=100)}


@pytest.fixture
def pool(tmp_path):
    folder = tmp_path / "pool"
    for number, kind in enumerate(["siren", "birds", "engine"]):
        write_wav(folder / f"{kind}.wav", sound(kind, seed=200 + number))
    return folder


def test_a_deleted_upload_leaves_nothing_and_its_neighbours_stay(new_home, ray_running, pool):
    earmark = Earmark(new_home())
    earmark.run(pool)
    pieces = traces(earmark, siren := pool / "siren.wav")
    before = [hit for hit in earmark.search(siren) if hit.source != str(siren)]
    assert holders(earmark, pieces) == {"audio", "vectors", "index"}

    assert earmark.delete(siren).erased
    assert (holders(earmark, pieces), earmark.search(siren)) == (set(), before)
    earmark.index(rebuild=True)
    assert earmark.search(siren) == before


def test_it_stays_deleted_through_runs_remounts_and_rollbacks(trained, sounds, tmp_path):
    clip = next((sounds.seed / "siren").iterdir())
    trained.train(force=True)
    trained.roll_back(trained.models()[0].id)
    pieces, cache = traces(trained, clip), trained.home / "cache"
    frames = len(list(cache.rglob("*.safetensors")))

    deletion = trained.delete(clip)
    assert {model.partition("-")[0] for model in deletion.models} >= {"teacher", "recogniser"}
    assert len(list(cache.rglob("*.safetensors"))) == frames - 3  # at its own speed, slower and faster
    assert str(clip) not in {label.source for label in trained.labels()}

    trained.release()
    assert trained.run(sounds.pool, labeled=sounds.seed).taken_down == 1
    assert trained.run(remounted := shutil.copytree(sounds.seed, tmp_path / "remounted")).taken_down == 1
    trained.roll_back(trained.models()[0].id)
    assert holders(trained, pieces) == set()
    assert not found_sources(trained, clip) & {str(clip), str(remounted / "siren" / clip.name)}

    assert len(trained.lift_takedowns(clip)) == 2
    assert trained.run(labeled=sounds.seed).ingested == {"ok": 1}
    assert trained.search(clip)[0].source == str(clip)


def test_copies_and_overlapping_crops_are_named_and_unharmed_until_all_are_asked_for(trained, pool):
    shutil.copy(pool / "siren.wav", pool / "copy.wav")
    rows = ["id,path,start,end", "-a,siren.wav,,", "copy,copy.wav,,", "part,siren.wav,1,2", "other,birds.wav,,"]
    (pool / "list.csv").write_text("\n".join(rows))
    trained.run(pool / "list.csv")
    pieces, [record] = traces(trained, pool / "copy.wav"), trained.show("copy")

    shown = earmark_command("--home", trained.home, "delete", "-a").stdout
    assert "Deleted -a." in shown and "copy.wav" in shown and "part" in shown and "other" not in shown
    (pool / "copy.wav").touch()
    assert not trained.run(pool / "list.csv").did_work
    assert (trained.show("copy"), trained.search(pool / "siren.wav")[0].id) == ([record], "copy")

    assert trained.delete("-a", all_copies=True).deleted == ["copy"]
    assert holders(trained, pieces) == set()


def test_a_new_file_under_a_deleted_name_is_ingested_and_a_deleted_url_is_not_fetched(home, pool):
    earmark = Earmark(home)
    with serving(pool) as (address, asked):
        sources = [pool / "siren.wav", f"{address}/birds.wav"]
        earmark.ingest(sources)
        earmark.delete(*sources)
        asked.clear()
        write_wav(pool / "siren.wav", sound("beeps"))
        report = earmark.ingest(sources)
    assert (report.ingested, report.taken_down, asked) == ({"ok": 1}, 1, [])


def test_a_replaced_files_old_sound_goes_too(trained, pool):
    trained.run(pool)
    pieces = traces(trained, pool / "siren.wav")
    write_wav(pool / "siren.wav", sound("beeps"))
    trained.run(pool)
    trained.delete(pool / "siren.wav")
    assert holders(trained, pieces) == set()


def test_a_deletion_during_a_backfill_does_not_wait_and_is_not_undone(trained, sounds, monkeypatch):
    monkeypatch.setattr(backfill, "BATCH_CONTENTS", 4)
    clips = [*sorted(sounds.pool.iterdir())[::7], *sorted((sounds.seed / "birds").iterdir())[:1]]
    pieces, waiting = [piece for clip in clips for piece in traces(trained, clip)], list(clips)

    def delete_meanwhile(title, total):
        def advance(steps):
            if title == "Indexing" and waiting:
                with ThreadPoolExecutor() as thread:
                    assert not thread.submit(trained.delete, clip := waiting.pop()).result().erased
                assert str(clip) not in found_sources(trained, clip)

        return advance

    (trained.home / "earmark.toml").write_text((trained.home / "earmark.toml").read_text() + "\n[training]\nseed = 1")
    assert Earmark(trained.home, progress=delete_meanwhile).run(sounds.pool, labeled=sounds.seed).encoder
    assert (waiting, holders(trained, pieces), trained.status().indexed) == ([], set(), 35 - len(clips))
    tables = map(pq.read_table, trained.home.glob("vectors/*/*.parquet"))
    assert len({each for table in tables for each in table["content_id"].to_pylist()}) == 35 - len(clips)


def test_a_hold_blocks_deletion_and_replacement_until_it_is_released(home, pool):
    earmark = Earmark(home)
    earmark.ingest(pool)
    [hold] = earmark.hold(pool / "siren.wav", reason="case 12")
    with pytest.raises(EarmarkError, match=f"Nothing was deleted, as there is a hold on {hold.id}"):
        earmark.delete(pool / "birds.wav", hold.id)
    write_wav(pool / "siren.wav", sound("beeps", 3))
    assert "on hold" in earmark.ingest(pool).notes[0]
    assert (earmark.status().uploads["ok"], earmark.show(hold.id)[0].duration_s, earmark.holds()) == (3, 2, [hold])

    assert earmark.release_holds(hold.id) == [hold]
    assert earmark.delete(hold.id).deleted == [hold.id]
    assert earmark.delete(hold.id).deleted == []
    with pytest.raises(EarmarkError, match="No upload has"):
        earmark.delete("typo")


def test_a_deleted_file_stays_out_when_it_is_finished_or_cropped_and_one_can_be_kept_out_ahead(home, pool):
    whole, earmark = (pool / "siren.wav").read_bytes(), Earmark(home)
    (pool / "siren.wav").write_bytes(whole[:30_000])
    (pool / "empty.wav").touch()
    earmark.ingest(pool / "siren.wav", pool / "empty.wav", pool / "birds.wav")
    deletion = earmark.delete(list(pool.iterdir()))
    assert (len(deletion.deleted), deletion.kept_out) == (3, [str(pool / "engine.wav")])
    before = set(earmark.takedowns())

    (pool / "siren.wav").write_bytes(whole)
    write_wav(pool / "empty.wav", sound("beeps"))
    (pool / "birds.wav").touch()
    (pool / "crops.csv").write_text("path,start,end\nbirds.wav,0,600\nengine.wav,1,2")
    report = earmark.ingest(pool, pool / "crops.csv")
    assert (report.taken_down, report.ingested, set(earmark.takedowns())) == (6, {}, before)


def test_a_missing_index_is_made_again_and_a_damaged_file_stops_no_other_job(trained, sounds):
    first, second = sorted(sounds.pool.iterdir())[:2]
    shutil.rmtree(trained.home / "index")
    assert trained.delete(first).erased
    assert len(found_sources(trained, first)) == 34

    for path in trained.home.glob("scores/*/*"):
        path.write_text("damaged")
    with pytest.raises(EarmarkError, match=r"still on the disk.*scores.*is damaged"):
        trained.delete(second)
    assert "still on the disk" in trained.ingest(sounds.new).notes[0]


def test_superseded_scores_go_too(trained, sounds, pool):
    trained.set_labels(next(sounds.pool.iterdir()), labels="hum")
    since = datetime.now(UTC)
    trained.ingest(copy := shutil.copy(original := sorted(sounds.pool.iterdir())[-1], pool))
    assert trained.rescore(since=since).rescored == 1
    trained.delete(copy, original)
    assert len(pq.read_table(trained.home / "scores")) == 34


def test_a_nights_run_waits_for_a_takedown(home, pool):
    Earmark(home).ingest(pool)
    with ThreadPoolExecutor() as thread, job_in(Home(home), "delete", unreported):
        night = thread.submit(Earmark(home).ingest, pool)
        assert not wait([night], 0.5).done
    assert night.result().unchanged == 3
