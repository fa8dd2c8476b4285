"""Finds the files of a list in another folder, by their stems."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.audioset import Copy, copies_named, is_longer, video_at
from earmark.ingest.columns import AUDIOSET, ESC50, Format
from earmark.ingest.folders import media_files
from earmark.ingest.items import Item, absolute, without_suffix
from earmark.times import WHOLE

Tail = tuple[str, ...]  # a stem, then the folders above it from the nearest up


class AudioRoot:
    """The folder is searched once, when a file is first looked for."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(absolute(os.fspath(folder)))
        if not os.fspath(folder) or not os.path.isdir(self.path):  # noqa: PTH112  (Path.is_dir raises on a long name)
            raise EarmarkError(f'The audio root "{folder}" is not a folder. Name the one that holds the audio.')
        self._tails: dict[str, dict[Tail, list[str]]] = {}

    def locate(self, items: list[Item], listed_in: Path, format: Format) -> list[Item]:
        """The items under the same ids. A file that is not found is expected in the root, where it is missing."""
        files = self._files_for([item.source for item in items if not item.is_url], listed_in, format)
        located = []
        for item in items:
            if item.is_url:
                located.append(self._segment(item, listed_in) if format is AUDIOSET else item)
            else:
                file = files.get(item.source) or str(self.path / _written(item.source, listed_in))
                located.append(replace(item, source=file))
        return located

    def _files_for(self, sources: list[str], listed_in: Path, format: Format) -> dict[str, str]:
        """A file goes to the listed path that fits it best, so that a lost cat/1.wav does not get dog/1.wav."""
        claims = defaultdict(list)
        for source in dict.fromkeys(sources):
            if match := self._match(source, listed_in, format):
                claims[match[0]].append((match[1], source))
        files = {}
        for file, rivals in claims.items():
            (fit, source), *others = sorted(rivals, reverse=True)
            if others and others[0][0] == fit:
                first, second = _written(others[0][1], listed_in), _written(source, listed_in)
                raise EarmarkError(
                    f'{listed_in.name}: "{first}" and "{second}" may each be {file}. '
                    "Give their paths from the audio root in the list."
                )
            files[source] = file
        return files

    def _match(self, source: str, listed_in: Path, format: Format) -> tuple[str, tuple[float, bool]] | None:
        """The file, and how well it fits: by the folders that agree, then by the suffix."""
        written = _written(source, listed_in)
        for exact in (source, str(self.path / written)):
            if os.path.isfile(exact):  # noqa: PTH113
                return exact, (float("inf"), exact == source)
        listed, *folders = _tail(source)
        stems = [listed, _tail(f"{source}.wav")[0]]  # "take.one" may be a stem already
        if format is ESC50:  # its first release had no class number in the names
            stems.append(listed.rpartition("-")[0])
        if (stem := next((each for each in stems if each in self._by_stem), None)) is None:
            return None
        by_tail = self._by_tail(stem)
        tail = next(each for each in _shortened((stem, *folders)) if each in by_tail)
        same_name = [file for file in by_tail[tail] if Path(file).name == Path(source).name]
        return self._only(same_name or by_tail[tail], written, listed_in), (len(tail), bool(same_name))

    def _segment(self, item: Item, listed_in: Path) -> Item:
        copies = self._by_video.get(video_at(item.source), [])
        if clips := [copy.path for copy in copies if copy.starts_with(item.crop)]:
            return replace(item, source=self._only(clips, item.id, listed_in), crop=WHOLE)
        if untimed := [copy.path for copy in copies if copy.start is None]:
            file = self._only(untimed, item.id, listed_in)
            return replace(item, source=file, crop=item.crop if is_longer(file, item.crop) else WHOLE)
        return item

    def _only(self, files: Sequence[str], name: str, listed_in: Path) -> str:
        if others := files[1:] and [file for file in files if os.path.realpath(file) != os.path.realpath(files[0])]:
            more = f" or {len(others) - 1:,} more" if others[1:] else ""
            raise EarmarkError(
                f'{listed_in.name}: "{name}" is ambiguous, as it may be {files[0]} or {others[0]}{more}. '
                "Remove all but one, name a narrower audio root, or give the file's path in the list."
            )
        return files[0]

    @cached_property
    def _files(self) -> list[str]:
        return list(map(str, media_files(self.path)))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in self._files:
            found[_tail(file)[0]].append(file)
        return dict(found)

    @cached_property
    def _by_video(self) -> dict[str, list[Copy]]:
        found = defaultdict(list)
        for file in self._files:
            for video, copy in copies_named(without_suffix(file.rpartition("/")[2]), file):
                found[video].append(copy)
        return dict(found)

    def _by_tail(self, stem: str) -> dict[Tail, list[str]]:
        """Kept only for a stem that many files share, as "audio" may be that of all."""
        if stem in self._tails:
            return self._tails[stem]
        found = defaultdict(list)
        for file in self._by_stem[stem]:
            for tail in _shortened(_tail(file)):
                found[tail].append(file)
        if len(self._by_stem[stem]) > 1:
            self._tails[stem] = found
        return found


def _written(source: str, listed_in: Path) -> str:
    return source.removeprefix(f"{listed_in.parent}/")


def _tail(path: str) -> Tail:
    return tuple(reversed(unicodedata.normalize("NFC", without_suffix(path)).casefold().split("/")))


def _shortened(tail: Tail) -> Iterator[Tail]:
    return (tail[:length] for length in range(len(tail), 0, -1))
