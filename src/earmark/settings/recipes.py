"""Recipes: the two papers' models and their baselines, as settings. docs/papers.md describes each."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from earmark.errors import UsageError
from earmark.settings.table import ANY_CASE, Table, explained

WHOLE_JOB = "earmark"  # the name of teacher, student and recogniser together
PATCH = 16
MOST_COMBINATIONS = 500
OTHER_NAMES = {"stft": "spectrogram", "log-mel": "mel", "fbank": "mel"}  # of features

Features = Literal["spectrogram", "mel", "mfcc", "cochleagram", "backbone"]
Architecture = Literal["tdnn", "tcdcn", "cnn", "cnn-lstm", "crnn", "cnn-ctc", "none"]
Own = Mapping[str, Mapping[str, Any]]  # the recipes of an earmark.toml


class Input(Table):
    features: Annotated[Features, BeforeValidator(lambda name: OTHER_NAMES.get(str(name), name)), ANY_CASE] = "mel"
    framing: Annotated[Literal["kaldi", "hamming"], ANY_CASE] = "kaldi"
    backbone: str | None = Field(None, min_length=1)
    denoise: bool = False
    normalise: bool = False
    difference_maps: bool = False


class Recipe(Input):
    crop_s: float = Field(0.0, ge=0, le=30)
    pad: bool = True
    speed: bool = False
    reverb: bool = False

    network: Annotated[Architecture, ANY_CASE] = "none"
    width: int = Field(128, ge=8, le=2048, multiple_of=8)
    dropout: float = Field(0.0, ge=0, lt=1)
    context_layers: int = Field(3, ge=2, le=8)
    batch_norm: bool = False
    attention: Annotated[Literal["transformer", "channel"], ANY_CASE] = "transformer"
    patches: bool = False
    pooling: Annotated[Literal["mean", "queries"], ANY_CASE] = "mean"

    optimiser: Annotated[Literal["sgd", "adam"], ANY_CASE] = "adam"
    learning_rate: float = Field(0.001, gt=0, le=1)
    epochs: int = Field(40, ge=1, le=10_000)
    batch: int = Field(16, ge=2, le=4096)
    class_weights: bool = False
    validation: float = Field(0.15, ge=0, le=0.5)
    select: Annotated[Literal["accuracy", "f1"], ANY_CASE] = "f1"

    head: Annotated[Literal["network", "svm", "rbf-svm", "xgboost"], ANY_CASE] = "network"
    reduction: Annotated[Literal["none", "pca", "lda"], ANY_CASE] = "none"

    @property
    def input(self) -> Input:
        return Input(**self.model_dump(include=set(Input.model_fields)))

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        """An option of another architecture would look tried when it was not."""
        needs = {
            "backbone": (self.features == "backbone", 'features = "backbone"'),
            **dict.fromkeys(("context_layers", "batch_norm"), (self.network == "tdnn", "a TDNN")),
            **dict.fromkeys(("attention", "patches", "pooling"), (self.network == "tcdcn", "a TCDCN")),
            "reduction": (self.head != "network", "an SVM or XGBoost as its head"),
        }
        for name, (is_met, need) in needs.items():
            if not is_met and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} needs {need}.")
        if self.patches and (self.width % PATCH or self.attention != "transformer"):
            raise ValueError(f"patches need the Transformer, and a width that is a multiple of {PATCH}.")
        if self.features == "backbone" and self.crop_s:
            raise ValueError("A backbone hears a clip whole, so crop_s must be 0.")
        if 0 < self.crop_s < 1:
            raise ValueError("crop_s is at least 1, or 0 for whole clips.")
        return self


_TCDCN_INPUT = {"framing": "hamming", "crop_s": 4.0}
_CNN = _TCDCN_INPUT | {"dropout": 0.2}
BUILT_IN: dict[str, dict[str, Any]] = {
    "tdnn-paper": {"network": "tdnn", "width": 512, "normalise": True}
    | {"optimiser": "sgd", "epochs": 100, "class_weights": True, "select": "accuracy"},
    "frozen-linear": {"features": "backbone", "epochs": 100, "class_weights": True, "select": "accuracy"},
    "tcdcn-paper": _CNN | {"network": "tcdcn", "features": "mfcc", "head": "svm"},
    **{name: _CNN | {"network": name} for name in ("cnn", "cnn-lstm", "crnn", "cnn-ctc")},
    "cnn-xgboost": _CNN | {"network": "cnn", "head": "xgboost"},
    "xgboost": {"framing": "hamming", "head": "xgboost"},
    "mfcc-svm": {"framing": "hamming", "features": "mfcc", "head": "rbf-svm"},
}


def resolve(text: str, own: Own) -> Recipe:
    """From a name and any changes, as in "tdnn-paper features=mfcc speed=true"."""
    name, *changes = text.replace(",", " ").split() or [""]
    if odd := [change for change in changes if "=" not in change]:
        raise UsageError(f'A change to a recipe is like width=256; got "{odd[0]}".')
    values = _values(name, own) | {key: value for key, _, value in (change.partition("=") for change in changes)}
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise UsageError(explained(f'The recipe "{text}"', error)) from error


def combinations(names: Iterable[str], grid: Mapping[str, Iterable[object]]) -> list[str]:
    """Each recipe with each choice of the grid's values, as `resolve` reads them."""
    changes = [
        [f"{key}={str(x).lower() if isinstance(x, bool) else x}" for x in values] for key, values in grid.items()
    ]
    found: dict[str, None] = {}
    for name in (" ".join(name.split()) for name in names):
        for chosen in [()] if name == WHOLE_JOB else product(*changes):
            found[" ".join([name, *chosen])] = None
            if len(found) > MOST_COMBINATIONS:
                raise UsageError(f"That is more than {MOST_COMBINATIONS} recipes. Compare fewer at a time.")
    if not found:
        raise UsageError("Name a recipe to compare, and give each setting of a grid a value.")
    return list(found)


def _values(name: str, own: Own, seen: tuple[str, ...] = ()) -> dict[str, Any]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name == WHOLE_JOB:
        raise UsageError(f'"{WHOLE_JOB}" is the whole job, whose settings are those of earmark.toml.')
    if name not in own:
        raise UsageError(f'There is no recipe "{name}". There are: {", ".join([WHOLE_JOB, *BUILT_IN, *own])}.')
    if name in seen:
        raise UsageError(f'The recipe "{name}" is its own base.')
    values = dict(own[name])
    return (_values(str(values.pop("base")), own, (*seen, name)) if "base" in values else {}) | values
