"""Traces every connection and listener of a real job, in a network namespace from which nothing can leave."""

import ipaddress
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from earmark.demo import write_wav
from tests.helpers import QUICK_SETTINGS, sound

JOB = """
import sys
from unittest.mock import patch
import ray  # as a caller may have, before Earmark could set anything
from earmark import Earmark
from earmark.jobs import embedded_ray
{change}
earmark = Earmark(sys.argv[1])
assert earmark.{verb}(sys.argv[2]).ingested == {{"ok": 1}}
"""
# Ray listens on the address by which it would reach 8.8.8.8. In a namespace of its own, give it one that leads nowhere.
WITH_AN_ADDRESS = """
ip link set lo up && ip address add 192.0.2.1/32 dev lo && ip route add 8.8.8.8/32 dev lo src 192.0.2.1 && exec "$@"
"""
UNPROTECTED = """
embedded_ray._loopback_only = lambda: patch.dict("os.environ", RAY_AUTH_TOKEN=embedded_ray._TOKEN)
embedded_ray._prevent_metadata_requests = lambda home: None
"""

pytestmark = [
    pytest.mark.skipif(
        [name for _, name in socket.if_nameindex()] != ["lo"], reason="runs only where loopback is the only network"
    ),
    pytest.mark.skipif(os.geteuid() or not shutil.which("strace"), reason="needs root and strace"),
]


def traced(folder, verb, change=""):
    """The addresses that a job contacted or listened on, other than loopback, and the files it left in HOME."""
    for name in ("user", "home"):
        (folder / name).mkdir()
    (folder / "home" / "earmark.toml").write_text(QUICK_SETTINGS)
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "AWS_", "HF_", "ORT_"))}
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-yy",
        "-e",
        "trace=connect,listen,sendto,sendmmsg",
        "-o",
        folder / "trace",
    ]
    job = [
        sys.executable,
        "-c",
        JOB.format(verb=verb, change=change),
        folder / "home",
        write_wav(folder / "a.wav", sound("siren")),
    ]
    subprocess.run(
        ["unshare", "--net", "sh", "-c", WITH_AN_ADDRESS, "sh", *strace, *job],
        env=clean | {"HOME": str(folder / "user")},
        check=True,
        timeout=150,
    )

    trace = (folder / "trace").read_text(errors="replace")
    contacts = re.findall(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace)
    listeners = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?([^\]>]+?)\]?:\d+\]>", trace)
    unnamed = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\d+\]>", trace)
    assert contacts
    assert listeners or unnamed
    contacted = {host for port, host in contacts if not is_loopback(host) or port == "53"}  # a name look-up leaves too
    return (
        contacted,
        {host for host in listeners if not is_loopback(host)} | set(unnamed),
        list((folder / "user").iterdir()),
    )


def is_loopback(host):
    return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback


def test_a_job_stays_on_loopback_and_out_of_the_users_home_folder(tmp_path):
    assert traced(tmp_path, "run") == (set(), set(), [])


def test_the_trace_notices_each_protection_being_removed(tmp_path):
    contacted, listening, _ = traced(tmp_path, "ingest", UNPROTECTED)
    assert "169.254.169.254" in contacted
    assert listening
