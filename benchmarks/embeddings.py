"""Any number of window vectors: real embeddings of augmented clips, with jitter to make up the number."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measuring import data_folder
from soundscapes import load

from earmark.ingest.samples import Chunk, as_floats
from earmark.ingest.sources import read_labelled
from earmark.serving.encoder import Encoder, pool_windows, unit
from earmark.times import Timeline

TAKES = 4  # of each stored clip: as it is, and augmented
HELD_BACK = 10  # one source recording in so many is never stored, and gives the queries


@dataclass(frozen=True)
class Embeddings:
    stored: np.ndarray  # (window, dimension)
    takes: np.ndarray  # (window,): which take of which clip each is from
    queries: np.ndarray
    query_clips: np.ndarray

    @classmethod
    def of_clips(cls, encoder: Encoder) -> Embeddings:
        def windows(audio: np.ndarray) -> np.ndarray:
            samples = (audio * (30_000 / max(np.abs(audio).max(), 1e-9))).astype(np.int16)
            return pool_windows(encoder.embed_tiles([Chunk(0, samples)]), Timeline.of([(0, len(samples))]))

        rng, stored, queries = np.random.default_rng(0), [], []
        for name in ("esc10", "audioset", "urbansound"):
            for item in read_labelled(data_folder() / name / "clips.csv").items:
                if not (audio := np.trim_zeros(as_floats(load(Path(item.source))))).any():
                    continue
                if zlib.crc32((item.group or Path(item.source).name).encode()) % HELD_BACK:
                    stored += [windows(_augmented(audio, rng) if take else audio) for take in range(TAKES)]
                else:
                    queries.append(windows(audio))
        return cls(*_numbered(stored), *_numbered(queries))

    def uploads(self, count: int, windows: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Each is a run of stored windows. Jitter moves each as far, and in such directions, as real neighbours lie."""
        steps = np.diff(self.stored, axis=0)[np.diff(self.takes) == 0]
        powers, directions = np.linalg.eigh(steps.T @ steps / len(steps))
        mixing = (directions * np.sqrt(powers.clip(0))).T.astype(np.float32)
        for first in rng.integers(len(self.stored) - windows, size=count):
            jitter = rng.standard_normal((windows, len(mixing)), np.float32) @ mixing
            yield unit(self.stored[first : first + windows] + jitter)


def _augmented(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From another start, at another speed, in noise, and half the time in a room."""
    from earmark.ssl.augment import reverberate

    audio = np.roll(audio, rng.integers(len(audio)))
    audio = np.interp(np.arange(0, len(audio), rng.uniform(0.8, 1.25)), np.arange(len(audio)), audio)
    audio = reverberate(audio, rng) if rng.random() < 0.5 else audio
    return audio + rng.normal(0, audio.std() * 10 ** (-rng.uniform(15, 50) / 20), len(audio))


def _numbered(parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
