"""AudioSet's class list and ontology, from the user's copies of them."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.items import absolute
from earmark.ingest.tables import column_key, read_rows
from earmark.records.stored import tidy
from earmark.settings.classes import ClassSettings

CLASS_LIST, ONTOLOGY = "class_labels_indices.csv", "ontology.json"  # as published


def label_key(name: str) -> str:
    """The same for "Dog_bark" and "dog bark"."""
    return tidy(name.replace("_", " ")).casefold()


class Ontology:
    """Each file is the one that the settings name or the one in `folder`, and is read when it is first needed."""

    def __init__(self, folder: Path, settings: ClassSettings, home: Path) -> None:
        self._folder = folder
        self._settings = settings
        self._home = home

    @cached_property
    def file(self) -> Path | None:
        return _find(self._folder / ONTOLOGY, "ontology", self._settings.ontology, self._home)

    @cached_property
    def names(self) -> dict[str, str]:
        """By id in lower case, such as "/m/0bt9lr"."""
        class_list = _find(self._folder / CLASS_LIST, "class_list", self._settings.class_list, self._home)
        listed = _read_class_list(class_list) if class_list else {}
        return {mid: name for mid, (name, _) in self._nodes.items()} | listed

    def with_descendants(self, labels: Iterable[str]) -> frozenset[str]:
        """The keys of labels, given by name or id, and of all below them."""
        found: set[str] = set()
        waiting = [label_key(self.names.get(label.lower(), label)) for label in labels]
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                waiting += self._children.get(key, ())
        return frozenset(found)

    @cached_property
    def _nodes(self) -> dict[str, tuple[str, list[str]]]:
        return _read_ontology(self.file) if self.file else {}

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        keys = {mid: label_key(name) for mid, name in self.names.items()}
        return {keys[mid]: [keys[each] for each in below if each in keys] for mid, (_, below) in self._nodes.items()}


def _find(beside: Path, setting: str, named: str | None, home: Path) -> Path | None:
    if named is None:
        return beside if beside.is_file() else None
    if not (path := Path(absolute(named, home))).is_file():
        raise EarmarkError(f"{path}, which classes.{setting} names, is not a file. A relative path starts at the home.")
    return path


def _read_class_list(path: Path) -> dict[str, str]:
    def score(names: Sequence[str]) -> int:
        return {"mid", "displayname"} <= set(map(column_key, names))

    names = {}
    for row in read_rows(path, score, '"mid" and "display_name"'):
        row.check_width()
        cells = {column_key(column): text for column, text in row.cells.items()}
        if "mid" not in cells or "displayname" not in cells:
            raise row.error('a row of the class list needs a "mid" and a "display_name".')
        names[cells["mid"].lower()] = tidy(cells["displayname"])
    return names


def _read_ontology(path: Path) -> dict[str, tuple[str, list[str]]]:
    try:
        nodes = json.loads(path.read_text(encoding="utf-8-sig"))
        return {
            node["id"].lower(): (node["name"].strip(), [mid.lower() for mid in node["child_ids"]]) for node in nodes
        }
    except OSError as error:
        raise EarmarkError(f"The ontology {path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise EarmarkError(f"{path} is not JSON in UTF-8: {error}. Download AudioSet's ontology again.") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise EarmarkError(
            f'{path} is not an ontology, which is a list of objects with "id", "name" and "child_ids".'
        ) from error
