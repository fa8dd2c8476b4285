"""The verbs that only read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from earmark.api.base import Base, PathLike, as_ids
from earmark.errors import UsageError
from earmark.records import (
    Hit,
    Match,
    Record,
    Status,
)
from earmark.times import Span

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from earmark.ingest.items import Item
    from earmark.ingest.sources import Source
    from earmark.serving.export import Format


class Queries(Base):
    def tag(
        self,
        *sources: Source | Iterable[Source],
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        neighbours: bool = False,
    ) -> list[Record]:
        """A record for each input, in order. Nothing is stored."""
        return list(self.iter_tags(*sources, audio_root=audio_root, sample_rate=sample_rate, neighbours=neighbours))

    def iter_tags(
        self,
        *sources: Source | Iterable[Source],
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        neighbours: bool = False,
    ) -> Iterator[Record]:
        """As `tag`, giving each record when it is ready."""
        from earmark.serving.tagging import Tagger

        tagger = Tagger(self._home, neighbours)
        items = self._items(sources, audio_root, sample_rate)
        advance = self._progress("Tagging", len(items))
        for record in tagger.tag(items):
            advance(1)
            yield record

    def search(
        self,
        query: Source | None = None,
        *,
        id: str | None = None,
        text: str | None = None,
        k: int = 10,
        span: tuple[float, float] | None = None,
        tag: str | None = None,
        topic: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        where: Mapping[str, str] | None = None,
        sample_rate: int | None = None,
    ) -> list[Hit]:
        """The stored uploads that sound most like some audio or the stored upload `id`, or like a `span` of it.

        With `text`, those in which it is said or that have it as a tag; each is then a `TextHit`.
        """
        from earmark.serving.queries import Search, search_by_id, search_by_item, search_by_text
        from earmark.serving.search import Filter

        search = Search(k, span and Span.of(*span), Filter(tag, topic, since, until, dict(where or {})))
        if sum(each is not None for each in (query, id, text)) != 1:
            raise UsageError("Search for one of a file, an id or a text.")
        if text is not None:
            return list(search_by_text(self._home, text, search))
        if item := self._query(query, id, sample_rate):
            return search_by_item(self._home, item, search)
        return search_by_id(self._home, str(id), search)

    def matches(
        self, query: Source | None = None, *, id: str | None = None, sample_rate: int | None = None
    ) -> list[Match]:
        """The stored uploads that contain the same recording as some audio, or as the stored upload `id`."""
        from earmark.serving.queries import matches_of_id, matches_of_item

        item = self._query(query, id, sample_rate)
        return matches_of_item(self._home, item) if item else matches_of_id(self._home, str(id))

    def show(self, *ids: str, neighbours: bool = False) -> list[Record]:
        """The records of stored uploads, by id or by source."""
        from earmark.serving.archive import Archive, find

        def records(db: Connection) -> list[Record]:
            found = [upload for name in as_ids(ids) for upload in find(db, name)]
            return Archive(db, self._home.files, neighbours).records(found)

        return self._home.query(records)

    def status(self) -> Status:
        from earmark.store.status import status

        with self._home.reading() as db:
            return status(db)

    def export(self, target: PathLike | BinaryIO, format: Format | None = None) -> int:
        """Writes every stored record, in the format that a path's suffix names. Returns how many."""
        from earmark.serving.export import export, export_to_file

        if not isinstance(target, str | os.PathLike):
            return export(self._home, target, format or "jsonl", self._progress)
        return export_to_file(self._home, Path(target).expanduser().absolute(), format, self._progress)

    def _query(self, query: Source | None, id: str | None, sample_rate: int | None) -> Item | None:
        if (query is None) == (id is None):
            raise UsageError("Search for either a file or an id.")
        if query is None:
            return None
        if len(items := self._items([query], None, sample_rate)) != 1:
            raise UsageError(f"A search takes one recording, and that source holds {len(items)}.")
        return items[0]
