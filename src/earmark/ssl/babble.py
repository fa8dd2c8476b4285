"""Nonsense speech from a Piper voice. It sounds far more like a person than anything that NumPy can imitate."""

import json
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.signal import resample_poly

from earmark.errors import EarmarkError
from earmark.ingest.samples import Floats
from earmark.serving.encoder import onnx_session
from earmark.times import SAMPLE_RATE

# English phonemes, the common ones more than once.
VOWELS = "ə ə ɪ ɪ ɛ æ iː uː ɑː ɔː ʌ eɪ aɪ oʊ aʊ ɚ".split()  # noqa: RUF001, SIM905
CONSONANTS = [*"nnttssddɹɹllkmðzwpbvfhŋɡʃjθ", "tʃ", "dʒ"]  # noqa: RUF001
STRESS = "\N{MODIFIER LETTER VERTICAL LINE}"
SENTENCE_WORDS = 20


def babble(voice: Path, length: int, rng: Generator) -> Floats:
    """At least so many samples. The voice's settings lie beside it, in a file of its name and `.json`."""
    try:
        config = json.loads(voice.with_name(f"{voice.name}.json").read_bytes())
        ids_of, rate = config["phoneme_id_map"], config["audio"]["sample_rate"]
    except (OSError, ValueError, KeyError) as error:
        raise EarmarkError(f"{voice} needs the settings of a Piper voice beside it, in {voice.name}.json.") from error
    session = onnx_session(voice.read_bytes())
    sentences: list[Floats] = []
    while sum(map(len, sentences)) < length:
        phonemes = f"^{' '.join(_word(rng) for _ in range(SENTENCE_WORDS))}.$"
        ids = [number for phoneme in phonemes for number in ids_of.get(phoneme, []) + ids_of["_"]]
        variation_pace_rhythm = np.array([0.8, rng.uniform(0.8, 1.3), 0.9], np.float32)
        inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": variation_pace_rhythm}
        if config.get("num_speakers", 1) > 1:
            inputs["sid"] = rng.integers(config["num_speakers"], size=1)
        sentences.append(resample_poly(session.run(None, inputs)[0].ravel(), SAMPLE_RATE, rate))
    return np.concatenate(sentences)


def _word(rng: Generator) -> str:
    def maybe(chance: float, choices: list[str]) -> str:
        return str(rng.choice(choices)) if rng.random() < chance else ""

    syllables = (
        maybe(0.85, CONSONANTS) + maybe(0.55, [STRESS]) + maybe(1, VOWELS) + maybe(0.5, CONSONANTS)
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))
    )
    return "".join(syllables) + maybe(0.12, list(",.?!"))
