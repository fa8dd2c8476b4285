"""Finds a pretrained model's files, in a folder or on the Hugging Face hub."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from earmark.errors import EarmarkError
from earmark.settings import NO_BACKBONE, Settings
from earmark.settings.recipes import Input

WEIGHTS = "model.safetensors"  # never a pickle
TEXT_FILES = ("tokenizer.json",)
LONGEST_WAIT_S = 86_400

Source = str | Input
"""Of the frames that a teacher reads: a backbone's name, or a recipe's features."""


def model_folder(name: str, also: tuple[str, ...] = ()) -> Path:
    """A model that has been downloaded is used without asking the hub again."""
    folder, needed = Path(name).expanduser(), ("config.json", WEIGHTS, *also)
    if not folder.is_dir():
        cached = _cached(name)
        folder = cached if cached and all((cached / file).is_file() for file in needed) else _download(name)
    if missing := [file for file in needed if not (folder / file).is_file()]:
        raise EarmarkError(f'The model "{name}" needs {" and ".join(needed)}; {folder} lacks {missing[0]}.')
    return folder


def voice_file(name: str) -> Path:
    """A Piper voice, from its path or from owner/repository/path on the hub."""
    if (path := Path(name).expanduser()).is_file():
        return path
    try:
        owner, repository, file = name.split("/", 2)
        for part in (f"{file}.json", file):
            found = _hub().try_to_load_from_cache(f"{owner}/{repository}", part)
            path = Path(found if isinstance(found, str) else _hub().hf_hub_download(f"{owner}/{repository}", part))
    except ValueError as error:
        raise EarmarkError(
            f'The voice "{name}" is neither a file nor a hub name such as owner/voices/a.onnx.'
        ) from error
    except OSError as error:
        raise EarmarkError(
            f'The voice "{name}" could not be downloaded: {str(error).splitlines()[0]} Run `earmark fetch` where the '
            "hub can be reached, or under [student] in earmark.toml name its file in `voices`, or set voices = []."
        ) from error
    return path


def fetch_all(settings: Settings) -> dict[str, Path]:
    """Each model's folder."""
    spoken = (settings.transcription.model, settings.transcription.sentence_model) if settings.speech else ()
    sources = [recipe] if (recipe := settings.teacher_recipe) else settings.backbone
    folders = fetch([*sources, settings.trunk]) | {name: model_folder(name, TEXT_FILES) for name in spoken}
    return folders | {name: voice_file(name).parent for name in settings.voices}


def fetch(sources: Iterable[Source]) -> dict[str, Path]:
    names = (source.backbone if isinstance(source, Input) else source for source in sources)
    return {name: model_folder(name) for name in names if name and name != NO_BACKBONE}


def _hub() -> ModuleType:
    """Behind a slow mirror, its timeouts may be set to decades, on which its HTTP client overflows."""
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_S)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_WAIT_S)
    return huggingface_hub


def _cached(name: str) -> Path | None:
    try:
        weights = _hub().try_to_load_from_cache(name, WEIGHTS)
    except ValueError as error:
        raise EarmarkError(f'The model "{name}" is neither a folder nor a hub name such as owner/model.') from error
    return Path(weights).parent if isinstance(weights, str) else None


def _download(name: str) -> Path:
    try:
        return Path(
            _hub().snapshot_download(name, allow_patterns=["*.json", WEIGHTS], ignore_patterns=["onnx/*", "openvino/*"])
        )
    except OSError as error:
        raise EarmarkError(
            f'The model "{name}" could not be downloaded: {str(error).splitlines()[0]} Run `earmark fetch` where '
            'the hub can be reached, or in earmark.toml name a folder that holds it. A backbone may also be "none".'
        ) from error
