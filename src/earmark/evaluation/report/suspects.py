"""The likeliest wrong labels: clips whose held-out scores most contradict them."""

import io
from collections import defaultdict
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray

from earmark.evaluation.report.markup import Html, data_uri, join, name, part, remark, tag
from earmark.evaluation.study import Study
from earmark.ingest.samples import Pcm
from earmark.times import SAMPLE_RATE

LISTED = 12  # clips
NAMED = 3  # classes, of a clip's labels and of the others
LONGEST_S = 10
BITS_PER_S = 32_000


@dataclass(frozen=True)
class Suspect:
    row: int
    scores: NDArray  # the mean over the clip's draws
    doubt: float


def suspects(study: Study) -> list[Suspect]:
    """The most doubtful first. A clip without sound has no scores, so it contradicts nothing."""
    truth = study.truth == 1
    exclusive = truth.sum(axis=1).max(initial=0) <= 1
    draws = defaultdict(list)
    for row in np.flatnonzero(study.scores.any(axis=1)).tolist():
        draws[study.clips[row], truth[row].tobytes()].append(row)
    means = ((rows[0], study.scores[rows].mean(axis=0)) for rows in draws.values())
    found = (Suspect(row, scores, _doubt(truth[row], scores, exclusive)) for row, scores in means)
    return sorted((each for each in found if each.doubt > 0), key=lambda each: -each.doubt)[:LISTED]


def wrong_labels(study: Study) -> Html:
    heading = "Likeliest wrong labels"
    if not (found := suspects(study)):
        return part(heading, remark("No clip's held-out scores contradict its label."))
    return part(
        heading,
        tag("ol", *(_card(study, suspect) for suspect in found), class_="suspects"),
        remark(
            "These clips' held-out scores most contradict their labels. Either may be wrong, so listen. "
            f"Of a clip longer than {LONGEST_S} s, the loudest {LONGEST_S} s are played."
        ),
    )


def excerpt(audio: Pcm) -> Pcm:
    """The loudest stretch that is not too long."""
    length = LONGEST_S * SAMPLE_RATE
    if len(audio) <= length:
        return audio
    energy = np.concatenate([[0], np.cumsum(audio.astype(np.int64) ** 2)])
    start = int((energy[length:] - energy[:-length]).argmax())
    return audio[start : start + length]


def _doubt(truth: NDArray, scores: NDArray, exclusive: bool) -> float:
    """By how much another class beats the label. Where no one class is the answer, the same for the worst yes or no."""
    if exclusive and truth.any() and not truth.all():
        return float(scores[~truth].max() - scores[truth].max())
    return float(2 * np.abs(truth - scores).max() - 1)


def _card(study: Study, suspect: Suspect) -> Html:
    def listed(columns: NDArray) -> Html:
        lines = [
            tag("div", name(study.evaluation.classes[column]), " ", tag("small", f"{suspect.scores[column]:.2f}"))
            for column in columns[:NAMED]
        ]
        rest = f"and {len(columns) - NAMED} more" if len(columns) > NAMED else ""
        return join([*lines, rest]) if lines else tag("em", "no class")

    clip, truth, rising = study.clips[suspect.row], study.truth[suspect.row] == 1, np.argsort(suspect.scores)
    others = rising[~truth[rising]][::-1][:NAMED]
    heard = others[suspect.scores[others] >= suspect.scores.max() / 4]
    audio = excerpt(study.audio(suspect.row))
    return tag(
        "li",
        tag("p", name(clip.source), class_="source"),
        remark(*([name(clip.id), ", "] if clip.id != clip.source else []), "fold ", name(clip.fold)),
        tag(
            "dl",
            *(tag("dt", "Labelled"), tag("dd", listed(rising[truth[rising]]))),
            *((tag("dt", "Heard"), tag("dd", listed(heard))) if len(heard) else ()),
        ),
        tag("audio", controls="", src=data_uri("audio/mpeg", _mp3(audio))) if len(audio) else "",
    )


def _mp3(audio: Pcm) -> bytes:
    padded = np.pad(audio, (0, max(SAMPLE_RATE // 4 - len(audio), 0)))  # browsers refuse a file of very few frames
    frame = av.AudioFrame.from_ndarray(padded[None], format="s16", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(encoded := io.BytesIO(), "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=SAMPLE_RATE, layout="mono", bit_rate=BITS_PER_S)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return encoded.getvalue()
