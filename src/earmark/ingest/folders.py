"""Finds the media in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.items import NO_CLASS, Item, label_named, printable
from earmark.ingest.tables import LIST_SUFFIXES
from earmark.records.stored import tidy
from earmark.settings import SETTINGS_FILE
from earmark.store.database import CATALOGUE

# Any other file is tried, as uploads often have a wrong suffix or none.
NOT_MEDIA = LIST_SUFFIXES | {
    *(".avif", ".bmp", ".gif", ".heic", ".ico", ".jfif", ".jpeg", ".jpg", ".png", ".svg", ".tif", ".tiff", ".webp"),
    *(".ass", ".cue", ".idx", ".lrc", ".sbv", ".srt", ".ssa", ".sub", ".ttml", ".vtt"),
    *(".tbn", ".thm", ".dfxp", ".json3", ".sami", ".scc", ".smi", ".srv1", ".srv2", ".srv3", ".stl", ".sup"),
    *(".aae", ".asd", ".jams", ".lab", ".npy", ".npz", ".pkf", ".reapeaks", ".sfk", ".textgrid"),
    *(".bak", ".desktop", ".htm", ".lnk", ".md5", ".rtf", ".sha256", ".url", ".webloc"),
    *(".db", ".description", ".doc", ".docx", ".html", ".ini", ".json", ".log", ".m3u", ".m3u8", ".md", ".nfo"),
    *(".ods", ".pdf", ".py", ".sh", ".toml", ".xls", ".xlsx", ".xml", ".xmp", ".yaml", ".yml"),
    *(".7z", ".gz", ".tar", ".zip", ".crdownload", ".part", ".tmp", ".ytdl"),
}
NOT_MEDIA_NAMES = {
    *("__MACOSX", "Icon\r", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "LICENSE", "README"),
}
MARKS_OF_A_HOME = ({CATALOGUE, "audio"}, {CATALOGUE, "job.lock"}, {SETTINGS_FILE, "audio", "vectors"})


def read_folder(folder: Path, with_labels: bool) -> list[Item]:
    """Every media file below `folder`. With labels, each one's top sub-folder names its class."""
    paths = list(media_files(folder, is_strict=with_labels))
    if not with_labels:
        return [Item.of(str(path)) for path in paths]
    if loose := [path for path in paths if path.parent == folder]:
        raise EarmarkError(
            f"{loose[0]} is in no class's sub-folder. Name the folder that holds a sub-folder for each class "
            f'(and {NO_CLASS}/, if any), or give a list with the columns "path" and "label".'
        )
    return [Item.of(str(path), (label_named(tidy(printable(path.relative_to(folder).parts[0]))),)) for path in paths]


def media_files(folder: Path, is_strict: bool = True, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """In name order, following links but not their loops, and leaving out Earmark's own homes.

    Unless `is_strict`, a sub-folder that cannot be listed is given as a file, and so fails on its own.
    """
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        if is_strict or not above:
            raise EarmarkError(f"The folder {folder} cannot be read: {error.strerror}.") from error
        yield folder
        return
    if any(marks <= {entry.name for entry in entries} for marks in MARKS_OF_A_HOME):
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in NOT_MEDIA_NAMES:
            continue
        path = Path(entry.path)
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112  (a looping link is no folder)
            yield from media_files(path, is_strict, above | {real})
        elif path.suffix.lower() not in NOT_MEDIA:
            yield path
