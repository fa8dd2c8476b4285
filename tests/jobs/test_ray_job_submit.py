import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from earmark import Earmark
from tests.servers import free_port, quiet_ray, wait_for

JOBS = Path(__file__).parent.parent.parent / "jobs"


@contextmanager
def ray_head(earmark_home):
    """A real head on loopback. Gives a function that runs `ray job submit` against it."""
    with tempfile.TemporaryDirectory() as folder:  # short, as Ray's sockets live in it
        port = free_port()
        env = quiet_ray(folder) | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "EARMARK_HOME": str(earmark_home),
        }
        start = [
            "ray",
            "start",
            "--head",
            "--block",
            "--num-cpus=2",
            f"--temp-dir={folder}",
            f"--dashboard-port={port}",
        ]
        start += [f"--port={free_port()}", f"--dashboard-agent-listen-port={free_port()}"]
        log = Path(folder, "head.log")
        with log.open("w") as output:
            head = subprocess.Popen(
                start, env=env | {"PYTHONUNBUFFERED": "1"}, stdout=output, stderr=output, cwd=folder
            )

        def submit(*arguments):
            address = {"RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{port}"}
            command = ["ray", "job", "submit", *map(str, arguments)]
            done = subprocess.run(command, env=env | address, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stdout + done.stderr
            assert "succeeded" in done.stdout

        try:
            wait_for(lambda: "--block" in log.read_text(), head)
            yield submit
        finally:
            head.terminate()
            head.wait(60)


def test_jobs_are_submitted_as_the_manual_says(home, sounds):
    earmark = Earmark(home)
    earmark.ingest(sounds.pool, labeled=sounds.seed)
    earmark.train()
    with ray_head(home) as submit:
        submit("pseudo_label.py")
        assert earmark.status().pseudo_labeled >= 15
        submit("--working-dir", JOBS, "--", "python", "nightly.py", sounds.new, "--home", home)
    assert earmark.status().indexed == 41
    assert earmark.show(sounds.new / "siren.wav")[0].tags[0].label == "siren"
