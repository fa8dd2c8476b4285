"""The settings in a home's `earmark.toml`. docs/settings.md describes each."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from earmark.errors import EarmarkError, UsageError
from earmark.settings.classes import ClassSettings
from earmark.settings.download import DownloadSettings
from earmark.settings.moderation import QueueSettings, Rule, WebhookSettings
from earmark.settings.recipes import BUILT_IN, WHOLE_JOB, Recipe, resolve
from earmark.settings.server import ServerSettings
from earmark.settings.storage import RetentionSettings, StoreSettings
from earmark.settings.table import ONE_OR_MORE, Table, explained
from earmark.settings.transcription import TranscriptionSettings

SETTINGS_FILE = "earmark.toml"
NO_BACKBONE = "none"
DEFAULT_TRUNK = "timm/mobilenetv3_large_100.ra_in1k"
DEFAULT_BACKBONES = ("openai/whisper-base", "timm/resnet18.a1_in1k", DEFAULT_TRUNK)
DEFAULT_VOICES = tuple(
    f"rhasspy/piper-voices/en/en_US/{name}/medium/en_US-{name}-medium.onnx" for name in ("ljspeech", "john")
)

Network = Literal["tdnn", "tcdcn"]


class SilenceSettings(Table):
    """The first four are the arguments of pydub's `split_on_silence`."""

    min_silence_len: int = Field(1000, ge=10, le=30_000)  # ms
    silence_thresh: float = Field(-50.0, le=0)  # dBFS
    keep_silence: int = Field(100, ge=0, le=10_000)  # ms
    seek_step: int = Field(10, ge=1)  # ms
    quiet_margin: float = Field(30.0, ge=0)  # dB that the threshold stays below the loudest sound; 0 turns it off

    @model_validator(mode="after")
    def _step_fits(self) -> Self:
        if self.seek_step > self.min_silence_len:
            raise ValueError("seek_step must not exceed min_silence_len.")
        return self


class TeacherSettings(Table):
    networks: Annotated[tuple[Network, ...], ONE_OR_MORE] = Field(("tdnn", "tcdcn"), min_length=1)
    width: int = Field(128, ge=8, le=2048, multiple_of=8)
    steps: int = Field(400, ge=1)
    recipe: str | None = Field(None, min_length=1)


class StudentSettings(Table):
    trunk: str | None = Field(None, min_length=1)
    voices: Annotated[tuple[str, ...] | None, ONE_OR_MORE] = None
    steps: int = Field(800, ge=1)


class TrainingSettings(Table):
    pool_hours: float = Field(3.0, ge=0)
    labelled_hours: float = Field(4.0, gt=0)
    retrain_growth: float = Field(0.5, gt=0)
    seed: int = Field(0, ge=0)
    workers: int = Field(1, ge=1, le=16)


class RecogniserSettings(Table):
    target_precision: float = Field(0.8, gt=0, lt=1)


class Settings(Table):
    backbone: Annotated[tuple[str, ...], ONE_OR_MORE] = Field(DEFAULT_BACKBONES, min_length=1)
    allowed_hosts: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    workers: int | None = Field(None, ge=1)
    ray_address: str | None = None
    speech: bool = False
    classes: ClassSettings = ClassSettings()
    stall_s: float = Field(120.0, ge=1, le=86_400)  # a worker whose input makes no progress for so long is ended
    download: DownloadSettings = DownloadSettings()
    silence: SilenceSettings = SilenceSettings()
    teacher: TeacherSettings = TeacherSettings()
    student: StudentSettings = StudentSettings()
    recipes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    recogniser: RecogniserSettings = RecogniserSettings()
    training: TrainingSettings = TrainingSettings()
    transcription: TranscriptionSettings = TranscriptionSettings()
    retention: RetentionSettings = RetentionSettings()
    store: StoreSettings = StoreSettings()
    rules: tuple[Rule, ...] = ()
    queue: QueueSettings = QueueSettings()
    webhook: WebhookSettings | None = None
    server: ServerSettings = ServerSettings()

    @field_validator("speech", mode="before")
    @classmethod
    def _a_switch(cls, speech: object) -> object:
        if isinstance(speech, dict):
            raise ValueError("Write speech = true at the top of the file. Its settings go under [transcription].")
        return speech

    @field_validator("rules", mode="before")
    @classmethod
    def _a_list(cls, rules: object) -> object:
        if isinstance(rules, dict):
            raise ValueError("Start each rule with [[rules]], in double brackets.")
        return rules

    @field_validator("rules")
    @classmethod
    def _own_names(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        names = [rule.name for rule in rules]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f'Two rules are called "{twice[0]}". Give each its own name.')
        return rules

    @field_validator("backbone")
    @classmethod
    def _none_stands_alone(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if NO_BACKBONE not in map(str.lower, names):
            return names
        if len(names) > 1:
            raise ValueError(f'"{NO_BACKBONE}" cannot be combined with a backbone.')
        return (NO_BACKBONE,)

    @field_validator("allowed_hosts")
    @classmethod
    def _bare_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if odd := [host for host in hosts if "/" in host or "*" in host or host.count(":") == 1]:
            raise ValueError(f'"{odd[0]}" is not a bare host name such as "media.example.com".')
        return tuple(host.lower().strip("[]") for host in hosts)

    @model_validator(mode="after")
    def _recipes_resolve(self) -> Self:
        for name in self.recipes:
            if name in (WHOLE_JOB, *BUILT_IN) or name.replace(",", " ").split() != [name]:
                raise ValueError(f'A recipe cannot be called "{name}". Choose a new name without spaces or commas.')
        try:
            for name in self.recipes:
                self.recipe(name)
            if (recipe := self.teacher_recipe) and recipe.network not in ("tdnn", "tcdcn"):
                raise ValueError(f'teacher.recipe must be a TDNN or a TCDCN, and "{self.teacher.recipe}" is neither.')
        except UsageError as error:
            raise ValueError(str(error)) from error
        return self

    def recipe(self, text: str) -> Recipe:
        recipe = resolve(text, self.recipes)
        wants_trunk = recipe.features == "backbone" and not recipe.backbone
        return recipe.model_copy(update={"backbone": self.trunk}) if wants_trunk else recipe

    @property
    def teacher_recipe(self) -> Recipe | None:
        return self.recipe(self.teacher.recipe) if self.teacher.recipe else None

    @property
    def trunk(self) -> str:
        return self.student.trunk or (NO_BACKBONE if self.backbone == (NO_BACKBONE,) else DEFAULT_TRUNK)

    @property
    def voices(self) -> tuple[str, ...]:
        if self.student.voices is not None:
            return self.student.voices
        return () if self.backbone == (NO_BACKBONE,) else DEFAULT_VOICES

    @property
    def worker_count(self) -> int:
        from joblib import cpu_count  # knows of containers' limits

        return self.workers or cpu_count()


def load_settings(path: Path) -> Settings:
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises where a folder above is closed)
        return Settings()
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise EarmarkError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise EarmarkError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise EarmarkError(explained(str(path), error)) from error
