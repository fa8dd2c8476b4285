"""Writes studies to a file: their figures as JSON, or everything as one HTML page."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from earmark.evaluation.study import MFCC, REFERENCE, Study
from earmark.ingest.samples import as_floats
from earmark.serving.encoder import unit
from earmark.settings.recipes import Input
from earmark.ssl.features import features
from earmark.store.files import Files


def write_report(path: Path, studies: list[Study], trunk: str, as_list: bool) -> None:
    """An earlier file of that name stays until the new one is whole."""
    if path.suffix.lower() == ".json":
        figures = [asdict(study.evaluation) for study in studies]
        text = json.dumps(figures if as_list else figures[0], indent=2) + "\n"
    else:
        from earmark.evaluation.report import page  # Matplotlib is slow to import

        shared = _references(studies[0], trunk)
        text = page([replace(study, embeddings=study.embeddings | shared) for study in studies])
    Files.in_folder(path.parent).write(path.name, text.encode())


def _references(study: Study, trunk: str) -> dict[str, np.ndarray]:
    """What needs no training, with each dimension standardised."""
    inputs = {REFERENCE: Input(features="backbone", backbone=trunk), MFCC: Input(features="mfcc", framing="hamming")}
    found: dict[str, list[np.ndarray]] = {kind: [] for kind in inputs}
    for audio in map(as_floats, map(study.audio, study.embedded)):
        for kind, wanted in inputs.items():
            frames = features(audio, wanted).numpy()
            found[kind].append(np.concatenate([frames.mean(axis=0), *([frames.std(axis=0)] if kind == MFCC else [])]))
    tables = {kind: np.array(own, np.float32).reshape(len(own), -1 if own else 0) for kind, own in found.items()}
    return {kind: unit((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-6)) if len(x) else x for kind, x in tables.items()}
