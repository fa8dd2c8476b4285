"""A segment's file: a header, its exact vectors, their ids in ascending order, and perhaps inverted lists.

On a disk it is mapped and used where it lies, so opening one costs the same at any size.
"""

import shutil
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from tempfile import NamedTemporaryFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from earmark.errors import MissingFileError
from earmark.ingest.samples import Floats
from earmark.serving.inverted_lists import Ids, InvertedLists, row_blocks
from earmark.store.files import REMOTE_BUFFER, Files

HEADER = struct.Struct("<4siqd40x")  # the mark, the dimensions, the count, the lists' scale
MARK, SUFFIX = b"Emk1", ".segment"
# Older homes and blocks have FAISS's `IDMap2,Flat`. Its header starts alike, and its ids are in any order.
FLAT_MARK, FLAT_HEADER_SIZE, FLAT_GAP = b"IxM2", 82, 8


@dataclass(frozen=True, eq=False)
class Entries:
    ids: Ids
    vectors: Floats
    lists: InvertedLists | None = None
    order: Ids | None = None  # that sorts the ids, unless they are sorted

    def rows_of(self, ids: Ids) -> Ids:
        """Of those that it has."""
        return _rows_of(ids, self.ids, self.order)

    def fetch(self, ids: Ids) -> Floats:
        return self.vectors[self.rows_of(ids)]


class Joined:
    """Several parts as one, in the order of their ids. Their vectors are copied only when they are asked for."""

    def __init__(self, parts: Iterable[tuple[Ids, Floats]], leave_out: Ids | None = None) -> None:
        own_ids, self._vectors = zip(*parts, strict=True)
        ids = np.concatenate(own_ids)
        self._starts = np.cumsum([0, *map(len, own_ids)])
        self._places = np.argsort(ids, kind="stable")
        if leave_out is not None:
            self._places = self._places[~np.isin(ids[self._places], leave_out)]
        self.ids: Ids = ids[self._places]
        self.dimensions: int = self._vectors[0].shape[1]

    def vectors_at(self, rows: slice | Ids) -> Floats:
        places = self._places[rows]
        parts = np.searchsorted(self._starts, places, side="right") - 1
        order, vectors = np.argsort(parts, kind="stable"), np.empty((len(places), self.dimensions), np.float32)
        for own in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
            part = parts[own[0]]
            vectors[own] = self._vectors[part][places[own] - self._starts[part]]
        return vectors


def write(files: Files, joined: Joined, lists: InvertedLists | None) -> str:
    with files.create(name := files.new_name("index", SUFFIX)) as file:
        file.write(HEADER.pack(MARK, joined.dimensions, len(joined.ids), lists.scale if lists else 0))
        for rows in row_blocks(len(joined.ids)):
            file.write(joined.vectors_at(rows).data)
        file.write(joined.ids.data)
        if lists:
            file.write(lists.data.data)
    return name


def read(files: Files, name: str) -> Entries:
    with _reading(name):
        return _entries(_mapped(files.path(name)) if files.is_local else _downloaded(files, name))


class Remote:
    """Gives one content's vectors from a segment on S3 for the price of its ids, and not of the whole file."""

    def __init__(self, files: Files, name: str) -> None:
        self._name, self._open = name, partial(files.filesystem.open_input_file, files.path(name))
        with _reading(name), self._open() as file:
            _, self._dimensions, count, _ = HEADER.unpack(file.read_at(HEADER.size, 0))
            self._ids = np.frombuffer(file.read_at(8 * count, self._offset(count)), np.int64, count)

    def fetch(self, ids: Ids) -> Floats:
        """Of those that it has."""
        if not len(rows := _rows_of(ids, self._ids)):
            return np.empty((0, self._dimensions), np.float32)
        start, end = self._offset(int(rows.min())), self._offset(int(rows.max()) + 1)
        with _reading(self._name), self._open() as file:
            values = np.frombuffer(file.read_at(end - start, start), np.float32)
        return values.reshape(-1, self._dimensions)[rows - rows.min()]

    def _offset(self, row: int) -> int:
        return HEADER.size + 4 * self._dimensions * row


def _rows_of(wanted: Ids, ids: Ids, order: Ids | None = None) -> Ids:
    places = np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)
    rows = places if order is None else order[places]
    return rows[ids[rows] == wanted]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, MissingFileError, ValueError, RuntimeError, struct.error) as error:
        message = f"The index file {name} is missing or damaged. Run `earmark index --rebuild`."
        raise MissingFileError(message) from error


def _entries(data: NDArray[np.uint8]) -> Entries:
    mark, dimensions, count, scale = HEADER.unpack_from(data.data)
    if mark not in (MARK, FLAT_MARK) or min(dimensions, count) < 1:
        raise ValueError("This is no segment.")
    start, gap = (HEADER.size, 0) if mark == MARK else (FLAT_HEADER_SIZE, FLAT_GAP)
    vectors = np.frombuffer(data, np.float32, count * dimensions, start).reshape(count, dimensions)
    ids = np.frombuffer(data, np.int64, count, start := start + vectors.nbytes + gap)
    ids = np.require(ids, requirements="A")  # or each binary search would copy them
    if mark == FLAT_MARK:
        return Entries(ids, vectors, order=np.argsort(ids, kind="stable"))
    lists = InvertedLists(data[start + ids.nbytes :], scale) if scale else None
    if lists and lists.index.ntotal != count:
        raise ValueError("Its lists are of other vectors.")
    return Entries(ids, vectors, lists)


def _mapped(path: str) -> NDArray[np.uint8]:
    with pa.memory_map(path) as file:  # unlike Python's own maps, it keeps no descriptor open
        return np.frombuffer(file.read_buffer(), np.uint8)


def _downloaded(files: Files, name: str) -> NDArray[np.uint8]:
    """The copy has no name once it is mapped, so it ends with its last reader and cannot outlive a takedown."""
    with files.open(name) as remote, NamedTemporaryFile(prefix="earmark-") as copy:
        shutil.copyfileobj(remote, copy, REMOTE_BUFFER)
        copy.flush()
        return _mapped(copy.name)
