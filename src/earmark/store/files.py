"""The store's immutable files. Names are relative, so a home can move."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.fs

from earmark.errors import EarmarkError


@dataclass(frozen=True)
class Files:
    root: str
    filesystem: pyarrow.fs.FileSystem

    @classmethod
    def in_folder(cls, folder: Path) -> "Files":
        return cls(folder.as_posix(), pyarrow.fs.LocalFileSystem())

    @staticmethod
    def new_name(kind: str, suffix: str) -> str:
        token = secrets.token_hex(12)
        return f"{kind}/{token[:2]}/{token[2:]}{suffix}" if kind == "audio" else f"{kind}/{token}{suffix}"

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """A file that appears under its name only once it is whole."""
        draft = f"{name}.{secrets.token_hex(4)}.part"
        self.filesystem.create_dir(self.path(name).rpartition("/")[0])
        try:
            with self.filesystem.open_output_stream(self.path(draft), compression=None) as file:
                yield file
            self.filesystem.move(self.path(draft), self.path(name))
        except BaseException:
            self.remove(draft)
            raise

    def open(self, name: str) -> BinaryIO:
        try:
            return self.filesystem.open_input_file(self.path(name))
        except FileNotFoundError as error:
            raise EarmarkError(f"{self.path(name)} is missing from the home. Restore it from a backup.") from error

    def exists(self, name: str) -> bool:
        return self.filesystem.get_file_info(self.path(name)).is_file

    def write(self, name: str, data: bytes | memoryview) -> str:
        with self.create(name) as file:
            file.write(data)
        return name

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def write_table(self, kind: str, table: pa.Table) -> str:
        import pyarrow.parquet as pq  # `tag` and `search` start without it

        name = self.new_name(kind, ".parquet")
        with self.create(name) as file:
            pq.write_table(table, file, compression="zstd")
        return name

    def read_table(self, name: str, content_ids: list[int]) -> pa.Table:
        """The rows of those contents."""
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        with self.open(name) as file:
            table = pq.ParquetFile(file).read()
        return table.filter(pc.is_in(table["content_id"], pa.array(content_ids, pa.int64())))

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))

    def clear(self) -> None:
        self.filesystem.delete_dir_contents(self.root, missing_dir_ok=True)
