"""What the catalogue keeps and a decoding process is handed. They stand apart, so that it starts without SQLAlchemy."""

import unicodedata
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from earmark.times import Span

if TYPE_CHECKING:
    from earmark.store.files import Files

NO_CLASS = "none"

Kind = Literal["teacher", "encoder", "recogniser", "fingerprint", "transcriber", "sentences", "topics"]


def tidy(name: str) -> str:
    """Of a class or a topic: with single spaces, and with accents in one form, as macOS has another."""
    return " ".join(unicodedata.normalize("NFC", name).split())


@dataclass(frozen=True)
class Label:
    name: str | None  # None stands for every class
    present: bool = True
    span: Span | None = None  # in the original; None for the whole content


@dataclass(frozen=True)
class Model:
    id: str
    kind: Kind
    parent_id: str | None
    files: dict[str, str]
    facts: dict[str, Any]

    def read(self, files: Files, part: str) -> bytes:
        return files.read(self.files[part])
