"""What the student is to learn from each excerpt, moment by moment."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from earmark.ingest.samples import Floats, Pcm
from earmark.serving.encoder import unit
from earmark.serving.frontend import TILE, tile_count
from earmark.ssl.frames import Frames
from earmark.ssl.recipe_teacher import AnyTeacher
from earmark.ssl.teacher import BATCH, by_tile, embeddings

TILES = 2  # that the student hears at once
WHOLE_WEIGHT = 0.5  # of the excerpt's embedding, beside the moment's
LOCATING_POWER = 0.5  # at 0 a label would hold all through its excerpt
MAY_BE_SCORE = 0.3  # the teacher's, from which a generated sound may be of a class
MAY_BE_LIKENESS = 0.85  # of the usual cosine between a class's excerpts and their mean


@dataclass(frozen=True)
class Lesson:
    audio: Pcm
    targets: NDArray[np.float32]  # (first tile, class), or one row for all; NaN where unknown
    embeddings: Floats  # (tile, channel), as the teacher reads them

    @property
    def classes(self) -> NDArray[np.float32]:
        """The targets of the whole excerpt."""
        return self.targets.max(axis=0)

    def at(self, sample: int) -> tuple[NDArray[np.float32], Floats]:
        """The targets and the embedding of the tiles that start there."""
        first = min(round(sample / TILE), len(self.embeddings) - 1)
        heard = self.embeddings[first : first + TILES].mean(axis=0) + WHOLE_WEIGHT * self.embeddings.mean(axis=0)
        return self.targets[min(first, len(self.targets) - 1)], unit(heard)


def real_lessons(teacher: AnyTeacher, examples: Iterable[tuple[Pcm, Frames, NDArray[np.float32]]]) -> Iterator[Lesson]:
    """A label says that a class is heard somewhere. It counts fully where the teacher hears the class best."""
    reduced = ((audio, teacher.reduce(frames), targets) for audio, frames, targets in examples)
    while some := list(islice(reduced, BATCH)):
        moments = [_moments(clip, tile_count(len(audio))) for audio, clip, _ in some]
        heard = iter(teacher.predict([each for own in moments for each in own]) + 1e-9 if any(moments) else ())
        for (audio, clip, targets), own in zip(some, moments, strict=True):
            scores = np.stack([next(heard) for _ in own] or [np.ones_like(targets)])
            yield Lesson(audio, targets * (scores / scores.max(axis=0)) ** LOCATING_POWER, by_tile(clip, len(audio)))


def foreign_lessons(teacher: AnyTeacher, sounds: list[tuple[Pcm, Frames]], real: list[Lesson]) -> list[Lesson]:
    """Every class is absent from a generated sound, unless it may be one: generated speech says nothing of "speech"."""
    clips = [teacher.reduce(frames) for _, frames in sounds]
    vectors, targets = embeddings(clips), teacher.predict(clips)
    members = np.stack([lesson.classes for lesson in real]) >= 0.5
    known = unit(np.stack([lesson.embeddings.mean(axis=0) for lesson in real]))
    for column, own in enumerate(known[rows] for rows in members.T):
        centre = own.sum(axis=0)
        is_alike = len(own) > 0 and vectors @ centre >= MAY_BE_LIKENESS * np.median(own @ centre)
        targets[:, column] = np.where(is_alike & (targets[:, column] >= MAY_BE_SCORE), np.nan, 0)
    return [
        Lesson(audio, row[None], by_tile(clip, len(audio)))
        for (audio, _), row, clip in zip(sounds, targets, clips, strict=True)
    ]


def _moments(clip: Tensor, tiles: int) -> list[Tensor]:
    """The frames around each place where the student may start to listen; none if it hears nearly all at once."""
    per_tile = len(clip) // tiles
    starts = [first * per_tile for first in range(tiles - TILES + 1) if tiles > TILES + 1]
    return [clip[max(0, start - per_tile // 2) : start + TILES * per_tile + per_tile // 2] for start in starts]
