"""What the columns of a list mean: by their usual names, or as the publisher of a data set has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from earmark.errors import EarmarkError
from earmark.ingest.tables import Header, column_key


def _timed(*names: str) -> set[str]:
    units = ("", "s", "sec", "secs", "seconds", "ms")
    return {name + word + unit for name in names for word in ("", "time") for unit in units}


# By role, the other names that a column goes by, as `column_key` spells them.
ALIASES = {
    "path": {"file", "filename", "fname", "filepath", "audiofile", "audiopath", "audiofilepath", "audiofilename"},
    "url": {"link", "videourl", "audiourl", "youtubeurl"},
    "id": set(),
    "start": _timed("start", "begin"),
    "end": _timed("end", "stop"),
    "label": {"labels", "eventlabel", "eventlabels"},
    "event_start": _timed("eventstart", "onset"),
    "event_end": _timed("eventend", "offset"),
    "topic": set(),
    "fold": set(),
    "group": set(),
}
LOOSE_LABELS = {"class", "classes", "classname", "category", "tag", "tags"}  # metadata, unless labels are wanted


@dataclass(frozen=True)
class Format:
    name: str
    signature: frozenset[str] = frozenset()  # the columns by which it is recognised
    roles: dict[str, str | None] = field(default_factory=dict)  # None: the column of that name has another meaning
    separators: str = "|"  # between labels

    @property
    def is_published(self) -> bool:
        return bool(self.signature)


OWN = Format("list")
AUDIOSET = Format(
    "AudioSet segments",
    frozenset({"ytid", "startseconds", "endseconds"}),
    {"youtube": "ytid", "label": "positivelabels", "group": "ytid"},
    ",|",
)
ESC50 = Format("ESC-50", frozenset({"filename", "category", "srcfile"}), {"label": "category", "group": "srcfile"})
PUBLISHED = (
    AUDIOSET,
    ESC50,
    Format(
        "UrbanSound8K",
        frozenset({"slicefilename"}),
        {"path": "slicefilename", "label": "class", "group": "fsid", "start": None, "end": None},
    ),
    Format("DCASE timed labels", frozenset({"filename", "onset", "offset", "eventlabel"})),
    Format("DCASE weak labels", frozenset({"filename", "eventlabels"}), separators=",|"),
    Format("FSDKaggle2018", frozenset({"fname", "label", "manuallyverified"})),
    Format("FSDKaggle2018", frozenset({"fname", "label", "freesoundid"})),
)
_LOCATORS = {"path", "url", "ytid", "slicefilename", *ALIASES["path"], *ALIASES["url"]}
_KNOWN = _LOCATORS.union(map(column_key, ALIASES), LOOSE_LABELS, *ALIASES.values())


@dataclass(frozen=True)
class Layout:
    format: Format
    columns: dict[str, str]  # by role, as the header spells them
    metadata: tuple[str, ...]


def header_score(names: Sequence[str]) -> int:
    keys = set(map(column_key, names))
    is_file = any("." in name for name in names) and len(names) == 1  # "file.name" would have the key of a column
    return len(keys & _KNOWN) if keys & _LOCATORS and not is_file else 0


def layout_of(header: Header, with_labels: bool) -> Layout:
    keys = set(map(column_key, header.names))
    format = next((each for each in PUBLISHED if each.signature <= keys), OWN)
    columns: dict[str, str] = {}
    for role in [*format.roles, *(role for role in ALIASES if role not in format.roles)]:
        if (published := format.roles.get(role, "")) is None:
            continue
        choices = [{column_key(role)} if role in ALIASES else set(), {published} - {""}]
        if _may_guess(role, keys, columns):
            choices += [ALIASES.get(role, set()), LOOSE_LABELS if role == "label" and with_labels else set()]
        if chosen := next((choice for choice in choices if choice & keys), None):
            columns[role] = _only_column(header, role, chosen)
    return Layout(format, columns, tuple(name for name in header.names if name and name not in columns.values()))


def _may_guess(role: str, keys: set[str], columns: dict[str, str]) -> bool:
    """Beside a "url", a "filename" only describes it; and an "offset" ends an event only after an "onset"."""
    if role in ("path", "url"):
        return not keys & {"path", "url"} and not columns.keys() & {"path", "youtube"}
    return role != "event_end" or "event_start" in columns


def _only_column(header: Header, role: str, keys: set[str]) -> str:
    first, *others = (name for name in header.names if column_key(name) in keys)
    if others and column_key(others[0]) == column_key(first):
        raise EarmarkError(f'{header.place}: the column "{first}" occurs twice. Remove one.')
    if others:
        raise EarmarkError(
            f'{header.place}: "{first}" and "{others[0]}" may each be the {role}. Name the one that you mean "{role}".'
        )
    return first
