"""Ten-minute uploads made from real clips: known sounds at known times, over speech, music and silence."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from earmark.ingest.decode import Decoder
from earmark.ingest.silence import trim
from earmark.settings import SilenceSettings
from earmark.times import SAMPLE_RATE

LENGTH_S = 600
ORDERS = 40  # of the spoken ones
BACKGROUND_S = 30  # of one kind at a time
GAP_S = (3, 25)  # between the starts of clips, so some overlap
ABOVE_BACKGROUND_DB = (0, 12)
# AudioSet clips with one of these labels may hold a sound that ESC-10 has a class for.
RELATED = ("dog", "bark", "baby", "cry", "rain", "water", "ocean", "wave", "fire", "chainsaw", "helicopter", "clock")
RELATED += ("tick", "sneeze", "rooster", "chicken", "animal", "aircraft", "engine", "wind")


@dataclass(frozen=True)
class Soundscape:
    audio: np.ndarray
    events: list[tuple[str, float, float]]


@cache
def load(path: Path) -> np.ndarray:
    return np.concatenate(list(Decoder(path).blocks()))


def backgrounds(data: Path, plain: bool = False, folds: str = "12345") -> dict[str, list[Path]]:
    """Recordings of speech and of music. Unless `plain`, many also hold gunshots, breaking glass or alarms."""
    with (data / "audioset" / "clips.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if not any(word in row["all_labels"].lower() for word in RELATED)]
    rows = [row for row in rows if row["fold"] in folds]
    rows = [row for row in rows if not plain or set(row["label"].split("|")) <= {"Speech", "Music"}]
    having = {
        name: [data / "audioset" / row["path"] for row in rows if name in row["all_labels"].split("|")]
        for name in ("Speech", "Music")
    }
    return {
        "speech": having["Speech"] + sorted((data / "speech" / "audio").iterdir())[:ORDERS],
        "music": having["Music"],
    }


def typical_uploads(data: Path, folds: str) -> list[Path]:
    """Speech and music for a pool. None is among the backgrounds of other folds."""
    orders = sorted((data / "speech" / "audio").iterdir())
    heard = {path for own in backgrounds(data, folds=folds).values() for path in own}
    return sorted(heard - set(orders)) + orders[ORDERS : 2 * ORDERS]


def at_level(samples: np.ndarray, dbfs: float) -> np.ndarray:
    samples = samples.astype(np.float32)
    return samples * (10 ** (dbfs / 20) / max(float(samples.std()), 1e-9))


def chained(paths: list[Path], seconds: int, rng: np.random.Generator) -> np.ndarray:
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < seconds * SAMPLE_RATE:
        parts.append(at_level(load(paths[rng.integers(len(paths))]), -32))
    return np.concatenate(parts)[: seconds * SAMPLE_RATE]


def compose(beds: dict[str, list[Path]], clips: list[tuple[Path, str]], rng: np.random.Generator) -> Soundscape:
    """A clip's events are its stretches of sound. With no clips, the upload is wholly foreign."""
    kinds = rng.choice([*beds, "silence"], LENGTH_S // BACKGROUND_S)
    quiet = np.zeros(BACKGROUND_S * SAMPLE_RATE, np.float32)
    audio = np.concatenate([chained(beds[kind], BACKGROUND_S, rng) if kind in beds else quiet for kind in kinds])
    events = []
    start_s = rng.uniform(*GAP_S)
    while clips and start_s < LENGTH_S - 11:
        path, label = clips[rng.integers(len(clips))]
        chunks = list(trim([load(path)], SilenceSettings(), round(start_s * SAMPLE_RATE)))
        level = np.concatenate([chunk.samples for chunk in chunks]).std()
        gain = 10 ** ((rng.uniform(*ABOVE_BACKGROUND_DB) - 32) / 20) / level
        for chunk in chunks:
            audio[chunk.start : chunk.end] += gain * chunk.samples
            events.append((label, chunk.start / SAMPLE_RATE, chunk.end / SAMPLE_RATE))
        start_s += rng.uniform(*GAP_S)
    return Soundscape(audio.clip(-1, 1), events)


def needles(beds: dict[str, list[Path]], clips: list[tuple[Path, str]], rng: np.random.Generator) -> Soundscape:
    """An hour in which each class is heard once: the loudest two seconds of one clip, 6 dB above the background."""
    audio = np.concatenate([compose(beds, [], rng).audio for _ in range(3600 // LENGTH_S)])
    length, events = 2 * SAMPLE_RATE, []
    one_each = {clips[row][1]: clips[row][0] for row in rng.permutation(len(clips))}
    for number, (label, path) in enumerate(one_each.items()):
        energy = np.cumsum(load(path).astype(np.float64) ** 2)
        first = int((energy[length:] - energy[:-length]).argmax())
        start = round((number + rng.uniform(0.1, 0.9)) / len(one_each) * len(audio))
        audio[start : start + length] += at_level(load(path)[first : first + length], -26)
        events.append((label, start / SAMPLE_RATE, start / SAMPLE_RATE + 2))
    return Soundscape(audio.clip(-1, 1), events)


def segments(events: list[tuple[str, float, float]]) -> set[tuple[str, int]]:
    """Each class with each whole second that one of its events touches."""
    return {(label, second) for label, start, end in events for second in range(int(start), int(np.ceil(end)))}
