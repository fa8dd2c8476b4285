"""Finds speech with Silero VAD, and packs it into the pieces that Whisper hears at once."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Chunk, Pcm, as_floats
from earmark.serving.encoder import onnx_session
from earmark.times import SAMPLE_RATE

FRAME = 512  # samples, 32 ms; all counts below are of frames
LEAD = 64  # samples of the frame before, which the detector hears with each
BLOCK = 512
STEADY = 8  # the probability is averaged over so many, so that a click is no speech
SPEECH_FROM = 0.5
MARGIN = 10  # kept on either side of speech
REACH = STEADY + MARGIN
LONGEST_PIECE = 30 * SAMPLE_RATE // FRAME
SHORTEST_CUT = LONGEST_PIECE * 2 // 3  # a longer piece ends at the best pause after this
LONGEST_GAP = 15 * SAMPLE_RATE  # samples; speech further apart goes in different pieces, or its times would be vague
LEAST_PEAK = 0.1  # a quieter block is amplified

_FRAMES = np.dtype([("start", np.int64), ("speech", np.float32), ("samples", np.int16, FRAME)])


@dataclass(frozen=True)
class Piece:
    """Up to 30 s of speech, with what lay between it left out."""

    samples: Pcm
    starts: NDArray[np.int64]  # of each frame, in the original

    def span(self, start_s: float, end_s: float) -> tuple[float, float]:
        """The seconds of the original for those of the piece."""
        first = min(int(start_s * SAMPLE_RATE / FRAME), len(self.starts) - 1)
        last = min(max(first, int(end_s * SAMPLE_RATE / FRAME) - 1), len(self.starts) - 1)
        return round(int(self.starts[first]) / SAMPLE_RATE, 3), round(int(self.starts[last] + FRAME) / SAMPLE_RATE, 3)


class Detector:
    """Of one recording, in memory that does not grow. How its chunks are cut makes no difference."""

    def __init__(self) -> None:
        self._rest = Chunk(0, np.empty(0, np.int16))  # less than a frame
        self._state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
        self._lead = np.zeros(LEAD, np.float32)
        self._unheard, self._undecided, self._speech = (np.empty(0, _FRAMES) for _ in range(3))
        self._before = np.zeros(REACH, np.float32)  # the probabilities that came before the undecided frames

    def hear(self, chunk: Chunk) -> list[Piece]:
        if chunk.start == self._rest.end:
            chunk = Chunk(self._rest.start, np.concatenate([self._rest.samples, chunk.samples]))
        frames = np.zeros(len(chunk.samples) // FRAME, _FRAMES)
        whole = len(frames) * FRAME
        frames["start"] = np.arange(chunk.start, chunk.start + whole, FRAME)
        frames["samples"] = chunk.samples[:whole].reshape(-1, FRAME)
        self._rest = Chunk(chunk.start + whole, chunk.samples[whole:])
        self._unheard = np.concatenate([self._unheard, frames])
        pieces = []
        while len(self._unheard) >= BLOCK:
            pieces += self._advance(is_last=False)
        return pieces

    def finish(self) -> list[Piece]:
        return self._advance(is_last=True)

    def _advance(self, is_last: bool) -> list[Piece]:
        block, self._unheard = self._unheard[:BLOCK], self._unheard[BLOCK:]
        if len(block):
            block["speech"] = self._probabilities(block["samples"])
        frames = np.concatenate([self._undecided, block])
        speech = np.concatenate([self._before, frames["speech"], np.zeros(2 * MARGIN + 1, np.float32)])
        is_sure = np.convolve(speech, np.ones(STEADY) / STEADY, "same") >= SPEECH_FROM
        is_kept = np.convolve(is_sure, np.ones(2 * MARGIN + 1), "same")[REACH:] > 0
        decided = len(frames) if is_last else len(frames) - REACH
        self._speech = np.concatenate([self._speech, frames[:decided][is_kept[:decided]]])
        self._undecided, self._before = frames[decided:], speech[decided : decided + REACH]
        pieces = []
        while length := _piece_length(self._speech, is_last):
            piece, self._speech = self._speech[:length], self._speech[length:]
            pieces.append(Piece(piece["samples"].ravel(), piece["start"].copy()))
        return pieces

    def _probabilities(self, frames: Pcm) -> NDArray[np.float32]:
        audio = as_floats(frames)
        audio *= max(1, LEAST_PEAK / max(float(np.abs(audio).max()), 1e-4))
        leads = np.vstack([self._lead, audio[:-1, -LEAD:]])
        speech, *state = _session().run(None, {"input": np.hstack([leads, audio])} | self._state)
        self._state, self._lead = dict(zip("hc", state, strict=True)), audio[-1, -LEAD:]
        return speech


def _piece_length(speech: NDArray, is_last: bool) -> int:
    """0 if the first piece may yet go on."""
    gaps = np.diff(speech["start"][: LONGEST_PIECE + 1]) - FRAME
    if (gaps > LONGEST_GAP).any():
        return int((gaps > LONGEST_GAP).argmax()) + 1
    if len(speech) <= LONGEST_PIECE:
        return len(speech) * is_last
    pause = (gaps > 0) - np.convolve(speech["speech"][:LONGEST_PIECE], np.ones(STEADY) / STEADY, "same")
    return SHORTEST_CUT + int(pause[SHORTEST_CUT:-STEADY].argmax()) + 1


@cache
def _session() -> Any:
    """Importing its package would import torch."""
    model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnx_session(Path(str(model)).read_bytes())
