"""A transcript as passages of half a minute, each of which has one sentence vector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.records import Utterance

LONGEST_S = 32.0  # stored vectors are numbered by it, so a change needs a new sentence model


@dataclass(frozen=True)
class Said:
    vectors: Floats  # (passage, dimension)
    spans: NDArray  # (passage, 2)


def passages(transcript: list[Utterance]) -> list[list[Utterance]]:
    found: list[list[Utterance]] = []
    for utterance in transcript:
        if not found or utterance.end_s - found[-1][0].start_s > LONGEST_S:
            found.append([])
        found[-1].append(utterance)
    return found


def text_of(passage: list[Utterance]) -> str:
    return " ".join(utterance.text for utterance in passage)


def spans_of(transcript: list[Utterance]) -> NDArray:
    return np.array([(passage[0].start_s, passage[-1].end_s) for passage in passages(transcript)])
