"""The time and memory of a retraining, on a pool that fills `pool_hours` and on two that are ten times as large.

A retraining is `train` and `pseudo-label`: both networks, without embedding the archive again. To take only minutes it
has generated sounds, a small budget, few steps and no backbone, which leaves any cost of the pool's size more visible.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
from measuring import EARMARK, measure

from earmark.demo import SOUNDS, generate, write_sounds, write_wav

CLIP_S = 10
SETTINGS = 'backbone = "none"\nteacher = {{width = 32, steps = 100}}\nstudent.steps = 100\ntraining.pool_hours = {}\n'
POOLS = {"at the budget": (1, 1), "ten times as many recordings": (10, 1), "recordings ten times as long": (1, 10)}


def write_pool(folder: Path, recordings: int, clips_each: int) -> Path:
    rng = np.random.default_rng(1)
    clips = [generate(kind, CLIP_S, rng) for kind in SOUNDS for _ in range(10)]
    for number in range(recordings):
        samples = np.concatenate([clips[each] for each in rng.integers(len(clips), size=clips_each)])
        write_wav(folder / f"{number}.wav", samples * rng.uniform(0.5, 1))  # so that no two have the same bytes
    return folder


def processor_s() -> float:
    """Of the commands so far. Ray's workers may be missing from it."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def retrained(folder: Path, hours: float, more: int, longer: int) -> dict[str, float]:
    (home := folder / "home").mkdir()
    (home / "earmark.toml").write_text(SETTINGS.format(hours))
    seed = write_sounds(folder / "sounds", labelled=5, unlabelled=0, seconds=5).seed
    pool = write_pool(folder / "pool", more * round(hours * 3600 / CLIP_S), longer)
    measure(*EARMARK, "--home", home, "ingest", pool, "--labeled", seed)
    before_s = processor_s()
    stages = [measure(*EARMARK, "--home", home, stage, watch_memory=True) for stage in ("train", "pseudo-label")]
    return {
        "s": sum(stage.seconds for stage in stages),
        "s of CPU": processor_s() - before_s,
        "GB in the largest process": max(stage.largest_gb for stage in stages),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool-hours", type=float, default=0.25)
    hours, first = parser.parse_args().pool_hours, None
    for name, sizes in POOLS.items():
        with tempfile.TemporaryDirectory() as folder:
            found = retrained(Path(folder), hours, *sizes)
        first = first or found
        figures = (f"{value:.3g} {unit} ({value / first[unit]:.2f} times)" for unit, value in found.items())
        print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
