import json
import os
import shutil
import subprocess
import sys

import pytest

from earmark.cli import main
from earmark.demo import SOUNDS, write_wav
from tests.helpers import earmark_command, tone

RECORD = {"id", "source", "status", "duration_s", "partial", "model", "scores", "tags", "events", "topics", "error"}
RECORD |= {"transcript"}


@pytest.fixture
def command(capsys):
    def call(home, *arguments):
        with pytest.raises(SystemExit) as ended:
            main(["--home", str(home), *map(str, arguments)])
        return ended.value.code, *capsys.readouterr()

    return call


def lines(text):
    return list(map(json.loads, text.splitlines()))


def test_json_lines_have_the_promised_fields(command, trained_home, sounds):
    [record] = lines(command(trained_home, "tag", "--json", sounds.pool / "siren-0.wav")[1])
    assert set(record) == RECORD
    assert [set(record[name][0]) for name in ("tags", "events", "topics")] == [
        {"label", "score"},
        {"label", "start_s", "end_s", "score"},
        {"topic", "score", "stretches"},
    ]
    assert set(*lines(command(trained_home, "show", "--json", record["id"])[1])) == RECORD
    hits = lines(command(trained_home, "search", "--json", "--id", record["id"], "-k", 2)[1])
    assert [set(hit) for hit in hits] == [{"id", "source", "score", "start_s", "end_s"}] * 2
    [status] = lines(command(trained_home, "status", "--json")[1])
    assert (status["uploads"]["ok"], status["labeled"], status["model"]) == (35, 15, record["model"])
    assert len(lines(command(trained_home, "export", "--json")[1])) == 35


def test_exit_statuses(command, trained_home, home, sounds, tmp_path):
    assert command(trained_home, "tag", sounds.new / "siren.wav", tmp_path / "gone.wav")[0] == 3
    assert command(trained_home, "search")[0] == 2
    assert command(trained_home, "search", sounds.new / "siren.wav", "-k", 0)[0] == 2
    assert command(trained_home, "show", "-nobody")[0] == 1
    assert command(tmp_path / "nowhere", "status")[0] == 1
    assert not (tmp_path / "nowhere").exists()
    assert command(home, "ingest", sounds.new / "siren.wav", tmp_path / "a.wav")[0] == 0
    assert command(home, "ingest", sounds.new / "birds.wav", tmp_path / "b.wav", tmp_path / "c.wav")[0] == 1
    status, _, error = command(home, "tag", sounds.new)
    assert (status, "--labeled" in error) == (1, True)


def test_labels_rescore_and_models_from_the_command_line(command, trained, sounds):
    first = trained.status().model
    assert (
        command(
            trained.home, "labels", "set", sounds.pool / "siren-0.wav", "--label", "siren", "--start", 0, "--end", 1
        )[0]
        == 0
    )
    assert "not beeps" in command(trained.home, "labels")[1]
    assert "Would rescore 35" in command(trained.home, "rescore", "--dry-run", "--since", "2020-01-31")[1]
    assert command(trained.home, "rescore", "--since", "yesterday")[0] == 2
    assert command(trained.home, "models", "rollback")[0] == 0
    assert [(each["id"] == first, each["pinned"]) for each in lines(command(trained.home, "models", "--json")[1])] == [
        (True, True),
        (False, False),
    ]
    assert "threshold" in command(trained.home, "models")[1]


def test_names_are_shown_as_text(command, trained_home, tmp_path):
    path = write_wav(tmp_path / "[red]:smile:\x1b[2J.wav", tone(1))
    assert "[red]:smile:\\x1b[2J.wav" in command(trained_home, "tag", path)[1]


def test_a_real_run_prints_json_alone_and_then_has_nothing_to_do(trained, sounds):
    env = os.environ | {"EARMARK_HOME": str(trained.home)}
    assert lines(earmark_command("run", sounds.new, "--json", env=env).stdout)[0]["tagged"] == 6
    assert earmark_command("run", sounds.new, env=env).stdout.startswith("Nothing new")


@pytest.mark.parametrize("verb", ["tag", "search", "run"])
def test_queries_and_idle_runs_import_neither_torch_nor_ray(trained, sounds, verb):
    call = f"Earmark({str(trained.home)!r}).{verb}({str(sounds.pool / 'siren-0.wav')!r})"
    script = f"import sys; from earmark import Earmark; {call}; print({{'torch', 'ray', 'sklearn'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_demo_tags_generated_sounds_and_says_that_they_are(command, home):
    status, out, _ = command(home, "demo")
    assert (status, "generated, not recorded" in out) == (0, True)
    tagged = {line.split()[0]: line.split()[2] for line in out.splitlines() if "/new/" in line}
    assert [tagged[f"{home}/generated/new/{kind}.wav"] for kind in SOUNDS] == list(SOUNDS)


def test_the_demo_stays_out_of_a_home_in_use(command, trained_home, tmp_path):
    status, _, error = command(shutil.copytree(trained_home, tmp_path / "real"), "demo")
    assert (status, "in use" in error) == (1, True)


@pytest.mark.parametrize(
    ("script", "slow"),
    [
        ("from earmark.cli import main; main(['--help'])", {"numpy", "pydantic", "rich", "sqlalchemy"}),
        ("import earmark.serving.listening", {"faiss", "sqlalchemy"}),
    ],
    ids=["help", "a process that decodes"],
)
def test_what_must_start_quickly_imports_nothing_slow(script, slow):
    listed = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {script}"
    modules = set(subprocess.check_output([sys.executable, "-c", listed], text=True).splitlines()[-1].split())
    assert "earmark" in modules and not modules & slow
