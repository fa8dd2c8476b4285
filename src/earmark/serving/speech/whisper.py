"""Whisper: pieces of speech become timed sentences. What it makes up where nothing is said is dropped."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import ctranslate2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tokenizers import Tokenizer

from earmark.ingest.samples import Chunk, Floats, Pcm, as_floats
from earmark.ingest.watchdog import WATCHDOG
from earmark.records import Utterance
from earmark.records.stored import Model
from earmark.serving.frontend import FRAME, HOP, hann_window, mel_filters
from earmark.serving.speech.detection import Detector, Piece
from earmark.serving.speech.runtime import loaded
from earmark.store.files import Files
from earmark.times import SAMPLE_RATE

BATCH = 4  # pieces
CONTEXTS_S = (10, 15, 20, 25, 30)  # Whisper was trained on 30 s, but shorter ones cost less than their share
LEAST_PADDING_S = 3  # with less, it misses where the speech ends
TIME_STEP_S = 0.02
NO_SPEECH_FROM = 0.6  # Whisper's own probability
LEAST_LIKELIHOOD = -1.0  # the mean logarithm of its tokens' probabilities
MOST_COMPRESSION = 2.4  # text that zlib shrinks further is a loop
REPEATED_RUN = 6  # tokens; in a short context, a run that comes twice is mostly an echo


class Whisper:
    def __init__(self, network: Any, tokenizer: Tokenizer) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._end, self._no_times = tokenizer.encode("<|endoftext|><|notimestamps|>", add_special_tokens=False).ids

    def transcribe(self, pieces: list[Piece], language: str | None, context_s: int) -> list[list[Utterance]]:
        """Each piece's language is detected unless one is given. One that goes wrong is heard again, in full."""
        spectrograms = np.stack([spectrogram(piece.samples, self._network.n_mels, context_s) for piece in pieces])
        encoded = self._network.encode(ctranslate2.StorageView.from_array(spectrograms))
        WATCHDOG.progress()
        if not self._network.is_multilingual:
            languages, prompts = ["en"] * len(pieces), [["<|startoftranscript|>"]] * len(pieces)
        else:
            languages = [language] * len(pieces) if language else self._languages(encoded)
            prompts = [["<|startoftranscript|>", f"<|{each}|>", "<|transcribe|>"] for each in languages]
        results = self._network.generate(encoded, prompts, beam_size=1, return_scores=True, return_no_speech_prob=True)
        WATCHDOG.progress()
        return [
            self.transcribe([piece], language, CONTEXTS_S[-1])[0]
            if context_s < CONTEXTS_S[-1] and self._went_wrong(result)
            else list(self._utterances(piece, result, heard_in))
            for piece, result, heard_in in zip(pieces, results, languages, strict=True)
        ]

    def _went_wrong(self, result: Any) -> bool:
        words = [token for token in result.sequences_ids[0] if token < self._end]
        runs = [tuple(words[first : first + REPEATED_RUN]) for first in range(len(words) - REPEATED_RUN + 1)]
        return _is_doubtful(result) or not _is_words(self._tokenizer.decode(words)) or len(set(runs)) < len(runs)

    def _languages(self, encoded: Any) -> list[str]:
        return [ranked[0][0].strip("<|>") for ranked in self._network.detect_language(encoded)]

    def _utterances(self, piece: Piece, result: Any, language: str) -> Iterator[Utterance]:
        if _is_doubtful(result):
            return
        start_s, last = 0.0, ""
        words: list[int] = []
        piece_end = self._no_times + 1 + int(np.ceil(len(piece.samples) / SAMPLE_RATE / TIME_STEP_S))
        for token in [*result.sequences_ids[0], piece_end]:
            if token < self._end:
                words.append(token)
            elif token > self._no_times:
                time_s = (token - self._no_times - 1) * TIME_STEP_S
                text = " ".join(self._tokenizer.decode(words).split())
                if _is_words(text) and text != last and start_s < len(piece.samples) / SAMPLE_RATE:
                    yield Utterance(*piece.span(start_s, time_s), text, language)
                start_s, words, last = time_s, [], text or last


class Transcription:
    """Hears recordings as they stream by. Their pieces are transcribed together, which is faster."""

    def __init__(self, files: Files, model: Model, language: str | None) -> None:
        self._open = lambda: loaded(files, model, ctranslate2.models.Whisper, Whisper)  # only once there is speech
        self._language = language
        self._waiting: dict[int, list[tuple[list[Utterance], Piece]]] = defaultdict(list)  # by context
        self._transcripts: list[list[Utterance]] = []

    def passing(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The same chunks, of one recording."""
        detector = Detector()
        self._transcripts.append([])
        for chunk in chunks:
            self._add(detector.hear(chunk))
            yield chunk
        self._add(detector.finish())

    def transcripts(self) -> list[list[Utterance]]:
        """One for each recording that has passed."""
        for context_s in list(self._waiting):
            self._transcribe(context_s)
        return [sorted(transcript, key=lambda each: each.start_s) for transcript in self._transcripts]

    def _add(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            needed_s = len(piece.samples) / SAMPLE_RATE + LEAST_PADDING_S
            context_s = next((each for each in CONTEXTS_S if each >= needed_s), CONTEXTS_S[-1])
            self._waiting[context_s].append((self._transcripts[-1], piece))
            if len(self._waiting[context_s]) == BATCH:
                self._transcribe(context_s)

    def _transcribe(self, context_s: int) -> None:
        batch = self._waiting.pop(context_s)
        heard = self._open().transcribe([piece for _, piece in batch], self._language, context_s)
        for (transcript, _), utterances in zip(batch, heard, strict=True):
            transcript += utterances


def spectrogram(samples: Pcm, mels: int, context_s: int) -> Floats:
    """As Whisper was trained on them: (mel, frame)."""
    audio = np.pad(np.pad(as_floats(samples), (0, FRAME)), (FRAME // 2, 0), "reflect")
    power = np.zeros((context_s * SAMPLE_RATE // HOP, mels), np.float32)
    frames = sliding_window_view(audio, FRAME)[::HOP][: len(power)] * hann_window()
    power[: len(frames)] = FRAME * np.abs(np.fft.rfft(frames, norm="ortho")) ** 2 @ mel_filters(mels, FRAME, 0)
    bels = np.log10(power.clip(1e-10))
    return np.ascontiguousarray((bels.clip(bels.max() - 8).T + 4) / 4)


def _is_doubtful(result: Any) -> bool:
    return result.no_speech_prob >= NO_SPEECH_FROM or result.scores[0] < LEAST_LIKELIHOOD


def _is_words(text: str) -> bool:
    encoded = text.encode()
    return bool(re.search(r"\w", text)) and len(encoded) <= MOST_COMPRESSION * len(zlib.compress(encoded))
