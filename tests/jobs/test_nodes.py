"""Jobs on several Ray nodes, with the catalogue in PostgreSQL and the files on S3."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.states import differences, state_of
from earmark import Earmark
from earmark.demo import SOUNDS
from tests.helpers import QUICK_SETTINGS, best
from tests.servers import quiet_ray


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, shared_store, sounds):
    shared, parallel, own = (tmp_path_factory.mktemp(name) for name in ("shared", "parallel", "own"))
    (shared / "earmark.toml").write_text(f"{QUICK_SETTINGS}\n{shared_store()}")
    (parallel / "earmark.toml").write_text(f"{QUICK_SETTINGS}\n[training]\nworkers = 2\n{shared_store()}")
    script = Path(__file__).with_name("several_nodes.py")
    with tempfile.TemporaryDirectory() as folder:  # short, as Ray's sockets live in it
        command = [sys.executable, script, shared, parallel, sounds.pool, sounds.seed, own]
        subprocess.run(
            command, env=quiet_ray(folder) | {"GLOO_SOCKET_IFNAME": "lo", "RAY_TMPDIR": folder}, check=True, timeout=900
        )
    return SimpleNamespace(shared=shared, parallel=parallel, own=own, **json.loads((own / "happened.json").read_text()))


def test_the_records_are_those_of_the_embedded_set_up_though_a_node_is_lost(jobs, trained_home):
    assert (jobs.lost_during, jobs.failures) == ("Ingesting", {})
    assert differences(state_of(jobs.shared), state_of(trained_home)) == []
    assert [path.name for path in jobs.shared.iterdir()] == ["earmark.toml"]


def test_two_workers_train_each_network(jobs, sounds):
    assert jobs.training_workers == 4
    records = Earmark(jobs.parallel).tag([sounds.new / f"{kind}.wav" for kind in SOUNDS])
    assert list(map(best, records)) == list(SOUNDS)


def test_a_home_that_a_node_cannot_reach_is_refused_before_anything_is_stored(jobs):
    assert "cannot reach" in jobs.refusal and "same path on every node" in jobs.refusal
    assert sum(Earmark(jobs.own / "home").status().uploads.values()) == 0
