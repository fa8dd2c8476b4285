"""Runs a command and measures it as a whole process, with its children."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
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


def pinned_copy(home: Path, copy: Path) -> list[object]:
    """The command for a copy of a trained home, in which new uploads set off no retraining."""
    from earmark import Earmark

    earmark = Earmark(shutil.copytree(home, copy))
    classes = earmark.status().classes
    (copy / "earmark.toml").write_text("\n".join(f'[[rules]]\ntag = "{name}"\nthreshold = 0.5' for name in classes))
    earmark.roll_back(earmark.status().model)
    measure(*(command := [*EARMARK, "--home", copy]), "run")
    return command


def in_turns(rounds: int, **timers: Callable[[], Measured]) -> dict[str, float]:
    """Each one's median seconds."""
    seconds = [{name: timer().seconds for name, timer in timers.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in seconds) for name in timers}
