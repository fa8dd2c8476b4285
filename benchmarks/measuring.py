"""Runs a command and measures it as a whole process, with its children."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

EARMARK = [sys.executable, "-m", "earmark"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float  # resident memory summed over the processes, so shared libraries count many times
    largest_gb: float  # that of the largest process
    output: str


def measure(*command: object, watch_memory: bool = False) -> Measured:
    start, peak, largest = time.monotonic(), 0, 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss for each in [process, *process.children(recursive=True)]]
                peak, largest = max(peak, sum(sizes)), max(largest, *sizes)
            time.sleep(0.2)
        if status := process.wait():
            raise subprocess.CalledProcessError(status, process.args)
        output.seek(0)
        return Measured(time.monotonic() - start, peak / 1e9, largest / 1e9, output.read())


def data_folder() -> Path:
    if "EARMARK_TEST_DATA" not in os.environ:
        sys.exit("Set EARMARK_TEST_DATA to the folder of data sets that docs/benchmarks.md describes.")
    return Path(os.environ["EARMARK_TEST_DATA"]).resolve()
