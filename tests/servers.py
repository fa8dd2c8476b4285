"""Real servers on loopback, for the tests of a home that several machines share."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pyarrow.fs
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(is_ready, process, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_ready():
        assert process.poll() is None and time.monotonic() < deadline, f"{process.args} did not start"
        time.sleep(0.1)


def quiet_ray(folder):
    """The environment of a Ray cluster that stays on loopback and asks nobody about itself."""
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    return os.environ | {
        "HOME": folder,
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def running(command, is_ready, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(is_ready, process)
            yield
        finally:
            process.send_signal(2)


@contextmanager
def postgresql():
    """Gives a function that makes a new database and returns its URL."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(found[0]).parent, free_port()
    address = f"postgresql://earmark@127.0.0.1:{port}"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(f"{address}/postgres"):
            return True

    def new_database():
        with psycopg.connect(f"{address}/postgres", autocommit=True) as db:
            db.execute(f"CREATE DATABASE {(name := f'home_{secrets.token_hex(4)}')}")
        return f"{address}/{name}"

    with tempfile.TemporaryDirectory() as folder:
        user = {"cwd": folder} | ({} if os.geteuid() else {"user": "nobody"})  # it refuses to run as root
        if "user" in user:
            shutil.chown(folder, "nobody")
        setup = [programs / "initdb", "-D", folder, "-U", "earmark", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, **user)
        server = [programs / "postgres", "-D", folder, "-p", str(port), "-h", "127.0.0.1", "-k", "", "-F"]
        with running(server, answers, **user):
            yield new_database


@contextmanager
def s3():
    """Gives a function that returns the URL of a new place in a bucket."""
    port = free_port()
    options = f"?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"

    def answers():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], answers):
        filesystem, _ = pyarrow.fs.FileSystem.from_uri(f"s3://key:secret@bucket{options}&allow_bucket_creation=true")
        filesystem.create_dir("bucket")
        yield lambda: f"s3://key:secret@bucket/{secrets.token_hex(4)}{options}"
