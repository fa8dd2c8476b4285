import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from benchmarks.states import differences, state_of
from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from tests.helpers import sound, tone
from tests.servers import wait_for

DIES_AT = """
import os, signal, sys
from earmark import Earmark
from earmark.jobs import backfill, ingest
ingest.BATCH_ITEMS = backfill.BATCH_CONTENTS = 8
home, pool, seed, stage = sys.argv[1:]

def progress(title, total):
    return lambda steps: steps and title == stage and os.kill(os.getpid(), signal.SIGKILL)

Earmark(home, progress=progress).run(pool, labeled=seed)
"""


def test_a_driver_that_is_killed_stage_after_stage_ends_with_what_an_undisturbed_one_has(home, trained_home, sounds):
    for stage in ("Ingesting", "Training the student", "Indexing"):
        job = subprocess.run([sys.executable, "-c", DIES_AT, home, sounds.pool, sounds.seed, stage], timeout=600)
        assert job.returncode == -signal.SIGKILL
    report = Earmark(home).run(sounds.pool, labeled=sounds.seed)
    assert (report.teacher, report.encoder, report.indexed < 35) == (None, None, True)
    assert differences(state_of(home), state_of(trained_home)) == []
    assert [run.outcome for run in Earmark(home).runs()] == ["killed"] * 3 + ["done"]


def test_sigterm_stops_a_job_in_good_order(home, sounds):
    command = [sys.executable, "-m", "earmark", "--home", home, "run", sounds.pool, "--labeled", sounds.seed]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        wait_for(lambda: any(home.glob("audio/*/*.flac")), job)  # so Ray has started
        children = psutil.Process(job.pid).children(recursive=True)
        job.terminate()
        said = job.communicate(timeout=120)[1]
    assert job.returncode == 130 and "Stopped." in said and "SIGTERM received" not in said and "Traceback" not in said
    assert [(run.outcome, run.error) for run in Earmark(home).runs()] == [("failed", "It was stopped.")]
    assert children and all(each.status() == "zombie" for each in psutil.wait_procs(children, 30)[1])


@pytest.fixture
def disk(tmp_path):
    """A file system of its own, and a function that sets its size."""
    (folder := tmp_path / "disk").mkdir()
    if sys.platform != "linux" or subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder, lambda size: subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_disk_that_fills_at_any_point_loses_and_doubles_nothing(trained, disk, sounds):
    folder, resize = disk
    earmark, messages = Earmark(shutil.copytree(trained.home, folder / "home")), set()
    trained.run(sounds.new)
    for size in range(shutil.disk_usage(folder).used, 2**24, 24 * 2**10):
        resize(size)
        try:
            earmark.run(sounds.new)
            break
        except (EarmarkError, OSError) as error:
            messages.add(str(error))
    assert any("No space left" in each for each in messages) and any("catalogue" in each for each in messages)
    assert differences(state_of(earmark.home), state_of(trained.home)) == []


def test_a_file_that_grows_after_it_was_hashed_is_read_again_and_its_copy_is_not_taken_for_it(home, tmp_path):
    first = write_wav(tmp_path / "in" / "a.wav", tone(1))
    copy = shutil.copy(first, tmp_path / "in" / "b.wav")
    calls = []

    def grow_after_hashing(title, total):
        return lambda steps: calls.append(steps) or (len(calls) == 2 and write_wav(first, tone(3)))

    assert Earmark(home, progress=grow_after_hashing).ingest(tmp_path / "in").failures == {"changing": 1}
    Earmark(home).ingest(tmp_path / "in")
    assert [record.duration_s for record in Earmark(home).show(first, copy)] == [3, 1]


def test_a_file_that_is_half_copied_is_completed_by_a_later_run(home, tmp_path):
    whole = write_wav(tmp_path / "whole.wav", sound("siren", 4)).read_bytes()
    found = []
    for size in (20, len(whole) // 2, len(whole)):
        (tmp_path / "a.wav").write_bytes(whole[:size])
        Earmark(home).ingest(tmp_path / "a.wav")
        found += [(record.status, round(record.duration_s)) for record in Earmark(home).show(tmp_path / "a.wav")]
    assert found == [("failed", 0), ("ok", 2), ("ok", 4)]


def test_a_source_that_only_the_driver_sees_stops_the_job(home, tmp_path, monkeypatch):
    write_wav(tmp_path / "a.wav", tone(1))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EarmarkError, match="worker cannot see"):
        Earmark(home).ingest("/proc/self/cwd/a.wav")
    assert Earmark(home).status().uploads["failed"] == 0
