"""A trial's results, which are kept until the whole evaluation is done, so that a stopped one resumes."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

from earmark.evaluation.splits import Split
from earmark.evaluation.study import Curves
from earmark.ingest.stamps import patient_stamps_of
from earmark.store.files import Files

Scores = list[dict[str, float]]


@dataclass(frozen=True)
class Trial:
    """For each test clip, in order."""

    scores: Scores
    tags: list[list[str]]
    train_s: float
    parameters: int = 0
    tag_s_per_hour: float = 0.0
    curves: Curves = field(default_factory=dict)
    embeddings: dict[str, list[list[float]]] = field(default_factory=dict)  # of those for which they were wanted
    teacher: Scores = field(default_factory=list)  # these two only of the whole job, with the pool
    probe: Scores = field(default_factory=list)


class Kept:
    def __init__(self) -> None:
        self._files = Files.in_folder(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "earmark"))
        self._names: list[str] = []

    def name(self, parts: Split, *method: object) -> str:
        stamps = patient_stamps_of([Path(item.source) for item in parts.labelled + parts.pool + parts.test])
        key = hashlib.sha256(ascii([version("earmark"), parts, stamps, method]).encode()).hexdigest()
        self._names.append(name := f"trials/{key}.json")
        return name

    def get(self, name: str) -> Trial | None:
        return Trial(**json.loads(self._files.read(name))) if self._files.exists(name) else None

    def put(self, name: str, trial: Trial) -> Trial:
        self._files.write(name, json.dumps(asdict(trial)).encode())
        return trial

    def forget(self) -> None:
        for name in self._names:
            self._files.remove(name)
