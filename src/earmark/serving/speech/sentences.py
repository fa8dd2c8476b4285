"""Sentence vectors: texts that mean the same lie close, in whatever language."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from earmark.ingest.samples import Floats
from earmark.ingest.watchdog import WATCHDOG
from earmark.records.stored import Model
from earmark.serving.encoder import unit
from earmark.serving.speech.runtime import loaded
from earmark.store.files import Files

MOST_TOKENS = 192  # more than 30 s of fast speech has


class Sentences:
    def __init__(self, is_first_token: bool, network: Any, tokenizer: Tokenizer) -> None:
        self._pooled = slice(1 if is_first_token else None)
        self._network = network
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(MOST_TOKENS)

    @classmethod
    def load(cls, files: Files, model: Model) -> Sentences:
        return loaded(files, model, ctranslate2.Encoder, partial(cls, model.facts["pooling"] == "cls"))

    def embed(self, texts: Sequence[str]) -> Floats:
        """Unit vectors: (text, dimension)."""
        return unit(np.array([self._mean(text) for text in texts]))

    def _mean(self, text: str) -> Floats:
        WATCHDOG.progress()
        output = self._network.forward_batch([self._tokenizer.encode(text).ids])
        return np.array(output.last_hidden_state)[0, self._pooled].mean(axis=0)
