"""Kills `run` at random moments, runs it again each time, and compares each finished home with an undisturbed one."""

import argparse
import random
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import EARMARK, measure
from states import differences, state_of

from earmark.demo import write_sounds

SETTINGS = 'backbone = "none"\n[teacher]\nwidth = 16\nsteps = 60\n[student]\nsteps = 60\n'
VICTIMS = ("driver", "everything", "workers")


def kill(driver: psutil.Popen, victim: str) -> bool:
    """Whether there was one."""
    children = driver.children(recursive=True)
    chosen = {"driver": [driver], "everything": [driver, *children], "workers": filter(is_worker, children)}[victim]
    chosen = list(chosen)
    for process in chosen:
        with suppress(psutil.Error):
            process.kill()
    return bool(chosen)


def is_worker(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.name().startswith(("ray::IDLE", "ray::_call"))
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, kills, homes, wrong = random.Random(args.seed), 0, 0, 0

    with tempfile.TemporaryDirectory() as scratch:
        sounds = write_sounds(Path(scratch), labelled=3, unlabelled=40, seconds=2.0)

        def run_in(home: Path) -> list:
            home.mkdir(exist_ok=True)
            (home / "earmark.toml").write_text(SETTINGS)
            return [*EARMARK, "--home", home, "run", sounds.pool, "--labeled", sounds.seed]

        whole_s = measure(*run_in(Path(scratch, "undisturbed"))).seconds
        expected = state_of(Path(scratch, "undisturbed"))
        while kills < args.kills:
            home, status = Path(scratch, f"home{(homes := homes + 1)}"), None
            while status != 0:
                driver = psutil.Popen(run_in(home), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                moment_s, victim = rng.uniform(0.05, 0.7) * whole_s, rng.choices(VICTIMS, [3, 3, 1])[0]
                with suppress(psutil.TimeoutExpired):
                    driver.wait(moment_s)
                if is_killed := driver.poll() is None and kills < args.kills and kill(driver, victim):
                    print(f"kill {(kills := kills + 1)}: {victim} after {moment_s:.1f} of {whole_s:.1f} s", flush=True)
                if (status := driver.wait()) and not is_killed:
                    sys.exit(f"A run that was left alone ended with status {status}.")
            found = differences(state_of(home), expected)
            wrong += bool(found)
            print(f"home {homes}: {len(expected.records)} uploads, differences: {found[:5] or 'none'}", flush=True)
    sys.exit(f"{wrong} of {homes} homes differ." if wrong else 0)


if __name__ == "__main__":
    main()
