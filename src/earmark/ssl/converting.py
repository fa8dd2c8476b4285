"""Converts the pretrained speech models to CTranslate2's 8-bit form, in which a home keeps them."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from earmark.errors import EarmarkError
from earmark.serving.speech.runtime import TOKENIZER_PART
from earmark.ssl.hub import TEXT_FILES, model_folder

SENTENCE_TYPES = ("bert", "xlm-roberta", "roberta", "distilbert")
POOLINGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}

Converted = tuple[dict[str, bytes], dict[str, Any]]  # a model's parts and facts


def transcriber(name: str) -> Converted:
    folder = model_folder(name, TEXT_FILES)
    if _read(folder / "config.json").get("model_type") != "whisper":
        raise EarmarkError(f'"{name}" is not a Whisper model, which transcription.model must be.')
    codes = _read(folder / "generation_config.json").get("lang_to_id") or ["en"]
    return _converted(folder), {"name": name, "languages": sorted(code.strip("<|>") for code in codes)}


def sentences(name: str) -> Converted:
    folder = model_folder(name, TEXT_FILES)
    config, pooling = _read(folder / "config.json"), _read(folder / "1_Pooling" / "config.json")
    modes = [mode for key, mode in POOLINGS.items() if pooling.get(key) or pooling.get("pooling_mode") == mode]
    if config.get("model_type") not in SENTENCE_TYPES or len(modes) != 1:
        raise EarmarkError(
            f'"{name}" cannot be transcription.sentence_model. Name a Sentence Transformers model of the type '
            f"{' or '.join(SENTENCE_TYPES)}, pooled by its mean or its first token."
        )
    dimensions = config.get("hidden_size") or config["dim"]
    return _converted(folder), {"name": name, "pooling": modes[0], "dimensions": dimensions}


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _converted(folder: Path) -> dict[str, bytes]:
    from ctranslate2.converters import TransformersConverter
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with TemporaryDirectory() as made:
        TransformersConverter(str(folder), copy_files=[TOKENIZER_PART]).convert(made, quantization="int8", force=True)
        return {path.name: path.read_bytes() for path in Path(made).iterdir()}
