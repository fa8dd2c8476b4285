"""Compares what two homes hold, whatever the order in which they stored it."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from earmark import Earmark
from earmark.serving.index import SOUND, UPLOAD, Index, content_ids
from earmark.store import leftovers, models, uploads
from earmark.store.files import Kind
from earmark.store.home import Home

TOLERANCE = 1e-3


@dataclass(frozen=True)
class State:
    records: dict[str, dict]
    entries: dict[tuple[str, str], np.ndarray]  # each upload's vectors in each space
    strays: list[str]  # files and index entries that belong to nothing


def state_of(path: Path) -> State:
    Earmark(path).export(exported := io.BytesIO())
    records = {row["id"]: row | {"model": None} for row in map(json.loads, exported.getvalue().splitlines())}
    home, entries = Home(path), {}
    written = {name for kind in get_args(Kind) for name in home.files.names(kind)}
    with home.reading() as db:
        strays = sorted(written - leftovers.named(db, written))
        for space in (SOUND, UPLOAD):
            index = Index.open(db, home.files, models.in_role(db, "encoder").id, space)
            ids, vectors = map(np.concatenate, zip(*index.entries(), strict=True))
            owners = uploads.by_content(db, set(content_ids(ids).tolist()))
            strays += [f"{space} {key}" for key in set(content_ids(ids).tolist()) - set(owners)]
            entries |= {(x.id, space): vectors[content_ids(ids) == key] for key, own in owners.items() for x in own}
    return State(records, entries, strays)


def differences(found: State, expected: State) -> list[str]:
    tables = [(found.records, expected.records), (found.entries, expected.entries)]
    return found.strays + [str(key) for a, b in tables for key in a | b if not _is_same(a.get(key), b.get(key))]


def _is_same(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_is_same, a, b, strict=True))
    if isinstance(a, float | np.ndarray) or isinstance(b, float | np.ndarray):
        return a is not None and b is not None and np.shape(a) == np.shape(b) and np.allclose(a, b, 0, TOLERANCE)
    return a == b
