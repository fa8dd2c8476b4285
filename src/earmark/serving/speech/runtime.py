"""Opens the converted models in CTranslate2."""

from collections.abc import Callable
from typing import Any

from tokenizers import Tokenizer

from earmark.records.stored import Model
from earmark.store.files import Files

TOKENIZER_PART = "tokenizer.json"


_loaded: dict[str, tuple[str, Any]] = {}  # by kind


def loaded[T](files: Files, model: Model, runtime: Callable[..., Any], wrap: Callable[[Any, Tokenizer], T]) -> T:
    """Each process keeps the one of each kind that it last loaded."""
    if _loaded.get(model.kind, ("",))[0] != model.id:
        parts = {part: model.read(files, part) for part in model.files}
        tokenizer = Tokenizer.from_buffer(parts.pop(TOKENIZER_PART))
        network = runtime(model.id, files=parts, device="cpu", compute_type="int8", intra_threads=1)
        _loaded[model.kind] = model.id, wrap(network, tokenizer)
    return _loaded[model.kind][1]
