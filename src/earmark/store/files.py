"""The store's immutable files, in a folder or on S3. Names are relative, so a home can move."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

import pyarrow as pa
import pyarrow.fs

from earmark.errors import EarmarkError, MissingFileError

Kind = Literal["audio", "vectors", "index", "scores", "pseudo_labels", "transcripts", "models", "scratch"]

REMOTE_BUFFER = 4 * 2**20  # bytes; each read is a request


@dataclass(frozen=True)
class Files:
    root: str
    filesystem: pyarrow.fs.FileSystem
    run: str = "loose"  # new files go in its folders, where those that it never committed are found again
    is_durable: bool = True  # a file is on the disk before a row can name it

    @classmethod
    def in_folder(cls, folder: Path) -> Files:
        return cls(folder.as_posix(), pyarrow.fs.LocalFileSystem())

    @classmethod
    def at(cls, url: str) -> Files:
        try:
            filesystem, root = pyarrow.fs.FileSystem.from_uri(url)
        except (pa.ArrowException, OSError) as error:
            cause = str(error).replace(url, "the URL")
            raise EarmarkError(f"The place that store.files names cannot be opened: {cause}") from None
        return cls(root.rstrip("/"), filesystem)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, pyarrow.fs.LocalFileSystem)

    def temporary(self, folder: str) -> Files:
        """The files in a sub-folder, which can be made again and so need not outlive a power cut."""
        return replace(self, root=self.path(folder), is_durable=False)

    def new_name(self, kind: Kind, suffix: str) -> str:
        return f"{kind}/{self.run}/{secrets.token_hex(8)}{suffix}"

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """A file that appears under its name only once it is whole, as an object on S3 does by itself."""
        draft = f"{name}.{secrets.token_hex(4)}.part" if self.is_local else name
        try:
            with self._opened_anew(self.path(draft)) as file:
                yield file
            if self.is_local:
                self._sync(Path(self.path(draft)))
                self._sync(Path(self.path(draft)).replace(self.path(name)).parent)
        except BaseException:
            self.remove(draft)
            raise

    def open(self, name: str) -> BinaryIO:
        try:
            file = self.filesystem.open_input_file(self.path(name))
        except FileNotFoundError as error:
            raise MissingFileError(f"{self.path(name)} is missing from the home. Restore it from a backup.") from error
        return file if self.is_local else io.BufferedReader(file, REMOTE_BUFFER)

    def exists(self, name: str) -> bool:
        return self.filesystem.get_file_info(self.path(name)).is_file

    def names(self, folder: str) -> list[str]:
        """Every file below a folder."""
        found = self.filesystem.get_file_info(pyarrow.fs.FileSelector(self.path(folder), True, recursive=True))
        return [each.path.removeprefix(self.path("")).lstrip("/") for each in found if each.is_file]

    def write(self, name: str, data: bytes | memoryview) -> str:
        with self.create(name) as file:
            file.write(data)
        return name

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def write_table(self, kind: Kind, table: pa.Table) -> str:
        import pyarrow.parquet as pq  # `tag` and `search` start without it

        name = self.new_name(kind, ".parquet")
        with self.create(name) as file:
            pq.write_table(table, file, compression="zstd", use_dictionary=kind != "vectors")
        return name

    def read_table(self, name: str, content_ids: list[int]) -> pa.Table:
        """The rows of those contents."""
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        data = self.read(name)
        try:
            table = pq.ParquetFile(pa.BufferReader(data)).read()
        except (pa.ArrowInvalid, OSError) as error:
            raise MissingFileError(f"{self.path(name)} is damaged. Restore it from a backup.") from error
        return table.filter(pc.is_in(table["content_id"], pa.array(content_ids, pa.int64())))

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))

    def remove_all(self, names: Iterable[str]) -> None:
        """With the folders that this empties."""
        folders = set()
        for name in names:
            self.remove(name)
            folders.add(Path(self.path(name)).parent)
        for folder in folders if self.is_local else ():
            with suppress(OSError):
                folder.rmdir()

    def clear(self) -> None:
        self.filesystem.delete_dir_contents(self.root, missing_dir_ok=True)

    def _opened_anew(self, path: str) -> BinaryIO:
        """Its folder may be new, or may have just been removed by a job that emptied it."""
        for _ in range(2 if self.is_local else 0):
            with suppress(FileNotFoundError):
                return self.filesystem.open_output_stream(path, compression=None)
            self.filesystem.create_dir(path.rpartition("/")[0])
        return self.filesystem.open_output_stream(path, compression=None)

    def _sync(self, path: Path) -> None:
        if self.is_durable:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
