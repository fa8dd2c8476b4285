import json
import subprocess
import sys

import pytest

from earmark import Earmark
from earmark.cli import main
from earmark.demo import write_wav
from tests.helpers import tone


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "audio" / "deep").mkdir(parents=True)
    for name, hz in (("a", 300), ("b", 600), ("c", 900)):
        write_wav(tmp_path / "audio" / "deep" / f"{name}.wav", tone(1, hz))
    (tmp_path / "train.csv").write_text("fname,label,manually_verified\na.mp3,Bark,1\nb.mp3,Oboe,0\nc.mp3,Meow,0\n")
    return tmp_path / "train.csv"


def test_a_dry_run_prints_json_makes_no_home_and_loads_no_ray_or_downloader(tmp_path, listed):
    script = "import atexit, sys; atexit.register(lambda: print(sorted({'ray', 'torch', 'yt_dlp'} & set(sys.modules))))"
    arguments = ["ingest", "--dry-run", "--json", "https://youtu.be/x", "--labeled", listed, "--audio-root", "audio"]
    command = [sys.executable, "-c", f"{script}; from earmark.cli import main; main()", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    summary, first, *_, url, loaded = map(json.loads, done.stdout.splitlines())
    assert (loaded, url["audio"], (tmp_path / "earmark-home").exists()) == ([], "url", False)
    assert summary["sources"][0]["columns"] == {"fname": "path", "label": "label", "manually_verified": "metadata"}
    assert (first["id"], first["source"], first["audio"]) == ("a", str(tmp_path / "audio/deep/a.wav"), "local")
    assert first["labels"] == [{"label": "Bark", "present": True, "start_s": None, "end_s": None}]


def test_a_dry_run_shows_people_the_format_columns_and_missing_files(tmp_path, listed, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--home", str(tmp_path / "home"), "ingest", "--dry-run", "--labeled", str(listed)])
    shown = capsys.readouterr().out
    for text in ("FSDKaggle2018, 3 rows", "fname as path", "3 missing", "Bark (1)", "with --audio-root"):
        assert text in shown


def test_ingest_stores_what_a_dry_run_shows_and_no_dropped_row(home, listed):
    with (home / "earmark.toml").open("a") as file:
        file.write('[classes]\nnegatives = 1\ndog = "Bark"\n')
    earmark, root = Earmark(home), listed.parent / "audio"
    planned = earmark.ingest(labeled=listed, audio_root=root, dry_run=True).uploads
    assert earmark.ingest(labeled=listed, audio_root=root).ingested == {"ok": 2}
    stored = {(label.id, label.label, label.present) for label in earmark.labels()}
    assert stored == {("a", "dog", True), (planned[1].id, "dog", False)}

    report = earmark.ingest(labeled=listed, audio_root=root.rename(root.with_name("moved")))
    assert (report.ingested, report.labels_changed, earmark.status().labeled) == ({}, False, 2)
