"""Generated sounds of five kinds, as a small seed, a pool and some new uploads."""

import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from earmark.errors import EarmarkError
from earmark.settings import SETTINGS_FILE
from earmark.store.database import CATALOGUE
from earmark.times import SAMPLE_RATE, to_samples

DEFAULT_FOLDER = "earmark-demo"
SETTINGS = """# Generated sounds are learnt quickly.
[teacher]
steps = 150

[student]
steps = 40

[[rules]]
tag = "siren"
severity = "high"
"""


def _tone(hz: NDArray, harmonics: int = 1) -> NDArray:
    phase = 2 * np.pi * np.cumsum(hz) / SAMPLE_RATE
    return np.sum([np.sin(number * phase) / number for number in range(1, harmonics + 1)], axis=0)


def _siren(t: NDArray, rng: Generator) -> NDArray:
    return _tone(rng.uniform(700, 1000) * (1 + 0.3 * np.sin(2 * np.pi * rng.uniform(0.8, 1.6) * t)), 3)


def _beeps(t: NDArray, rng: Generator) -> NDArray:
    return _tone(np.full_like(t, rng.uniform(1800, 3000))) * (t * rng.uniform(3, 5) % 1 < 0.5)


def _engine(t: NDArray, rng: Generator) -> NDArray:
    return _tone(rng.uniform(45, 80) * (1 + 0.05 * np.sin(t)), 14) + 0.05 * rng.normal(size=len(t))


def _knocks(t: NDArray, rng: Generator) -> NDArray:
    body = _tone(np.full_like(t, rng.uniform(150, 300)), 2) + 0.5 * rng.normal(size=len(t))
    return body * np.exp(-(t % rng.uniform(0.25, 0.45)) / 0.025)


def _birds(t: NDArray, rng: Generator) -> NDArray:
    cycle = t * rng.uniform(5, 8) % 1
    return _tone(rng.uniform(3000, 4000) * (1 + 0.7 * cycle)) * np.sin(np.pi * cycle) ** 4


SOUNDS: dict[str, Callable[[NDArray, Generator], NDArray]] = {
    "beeps": _beeps,
    "birds": _birds,
    "engine": _engine,
    "knocks": _knocks,
    "siren": _siren,
}


def generate(kind: str, seconds: float, rng: Generator) -> NDArray:
    """A sound of that kind over faint noise, from -1 to 1."""
    sound = SOUNDS[kind](np.arange(to_samples(seconds)) / SAMPLE_RATE, rng)
    return (sound / np.abs(sound).max() + rng.normal(0, rng.uniform(0.002, 0.02), len(sound))) * rng.uniform(0.2, 0.7)


def write_wav(path: Path, samples: NDArray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32_767).astype("<i2").tobytes())
    return path


@dataclass(frozen=True)
class DemoSounds:
    seed: Path
    pool: Path
    new: Path


def write_sounds(folder: Path, labelled: int = 3, unlabelled: int = 10, seconds: float = 3.0) -> DemoSounds:
    """So many clips of each kind, the same every time. Names say what a clip holds, but nothing reads them."""
    rng = np.random.default_rng(0)
    sounds = DemoSounds(folder / "seed", folder / "pool", folder / "new")
    for kind in SOUNDS:
        for number in range(labelled):
            write_wav(sounds.seed / kind / f"{number}.wav", generate(kind, seconds, rng))
        for number in range(unlabelled):
            write_wav(sounds.pool / f"{kind}-{number}.wav", generate(kind, seconds, rng))
        write_wav(sounds.new / f"{kind}.wav", generate(kind, seconds, rng))
    pause = np.zeros(to_samples(4))
    story = [pause, generate("knocks", seconds, rng), pause, generate("siren", seconds, rng)]
    write_wav(sounds.new / "knocks-then-siren.wav", np.concatenate(story))
    return sounds


def prepare(folder: str | None) -> tuple[Path, DemoSounds]:
    """A home for the demo, with the sounds inside it. It is never one that holds real uploads."""
    home = Path(folder or DEFAULT_FOLDER).expanduser()
    if (home / CATALOGUE).exists() and not (home / "generated").is_dir():
        raise EarmarkError(f"{home} is a home in use. Give the demo a new folder with --home.")
    sounds = write_sounds(home / "generated")
    if not (home / SETTINGS_FILE).exists():
        (home / SETTINGS_FILE).write_text(SETTINGS)
    return home, sounds
