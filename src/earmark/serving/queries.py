"""Searches a home by some audio, one of its uploads or words: for what is similar, or for the same recording."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from earmark.errors import ConflictError, InputError, UsageError
from earmark.ingest.fetching import read_each
from earmark.ingest.items import Item
from earmark.ingest.samples import Floats
from earmark.records import Failure, Hit, Match, TextHit
from earmark.records.stored import Model
from earmark.serving.archive import find_one, require_sound, sound_of
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, Index
from earmark.serving.listening import Ears, Listened, listen
from earmark.serving.matching import Prints, prints_of_media, stored_matches
from earmark.serving.search import Filter, similar_uploads
from earmark.serving.speech.text_search import Query, uploads_saying
from earmark.serving.tagging import live_encoder
from earmark.serving.vectors import windows_of
from earmark.store import contents, models, outputs
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.models import FINGERPRINT
from earmark.times import Span, Timeline

MAX_RESULTS = 10_000


@dataclass(frozen=True)
class Search:
    k: int
    span: Span | None  # the part of the query to search with
    only: Filter

    def __post_init__(self) -> None:
        if not isinstance(self.k, int) or not 1 <= self.k <= MAX_RESULTS:
            raise UsageError(f"A search gives 1 to {MAX_RESULTS:,} results; got {self.k!r}.")


def search_by_item(home: Home, item: Item, search: Search) -> list[Hit]:
    encoder = home.query(live_encoder)
    return search_by_sound(home, encoder, listen(home.files, Ears(encoder), home.settings, item), search)


def search_by_sound(home: Home, encoder: Model, listened: Listened, search: Search) -> list[Hit]:
    record = listened.record
    if record.error:
        raise InputError(record.error.kind, record.error.message)
    if record.status != "ok":
        raise InputError(record.status, f"{record.source} has no sound to search for ({record.status}).")
    windows = _within(record.source, listened.windows, listened.timeline, search.span)
    return home.query(lambda db: similar_uploads(db, home.files, encoder.id, windows, search.k, search.only))


def search_by_id(home: Home, name: str, search: Search) -> list[Hit]:
    """The upload itself is left out."""

    def similar(db: Connection) -> list[Hit]:
        encoder, upload = live_encoder(db), find_one(db, name)
        content = sound_of(db, upload)
        if not outputs.contents_of(db, encoder.id, among=[content.id]):
            raise ConflictError(f'The upload "{upload.id}" is not indexed yet. Run `earmark index`.')
        windows = windows_of(Index.open(db, home.files, encoder.id, SOUND), content)
        windows = _within(upload.id, windows, content.timeline, search.span)
        return similar_uploads(db, home.files, encoder.id, windows, search.k, replace(search.only, leave_out=upload.id))

    return home.query(similar)


def search_by_text(
    home: Home, text: str, search: Search, understood: Callable[[Query, Files, Model], Query] = Query.understood
) -> list[TextHit]:
    if search.span:
        raise UsageError("A start and an end choose a part of a recording, so they do not go with words.")
    query = Query.of(text)

    def found(db: Connection) -> list[TextHit]:
        sentences = models.in_role(db, "sentences")
        wanted = understood(query, home.files, sentences) if sentences else query
        return uploads_saying(db, home.files, wanted, search.k, search.only)

    return home.query(found)


def matches_of_item(home: Home, item: Item) -> list[Match]:
    home.require()
    [prints] = read_each([item], home.settings, partial(prints_of_media, home.settings))
    if isinstance(prints, Failure):
        raise InputError(prints.kind, prints.message)
    return home.query(lambda db: matches_of_prints(db, home.files, prints, item.crop.start_s))


def matches_of_prints(db: Connection, files: Files, prints: Prints, start_s: float = 0.0) -> list[Match]:
    if (oldest := contents.oldest_with_audio(db)) and not outputs.contents_of(db, FINGERPRINT, among=[oldest]):
        raise ConflictError("The stored uploads have no fingerprints yet. `earmark index` makes them.")
    return stored_matches(db, files, prints, start_s)


def matches_of_id(home: Home, name: str, dense: Callable[[Files, Content], Prints] = Prints.dense) -> list[Match]:
    """The upload itself is left out."""

    def same(db: Connection) -> list[Match]:
        upload = find_one(db, name)
        prints = dense(home.files, sound_of(db, upload, with_audio=True))
        return [x for x in matches_of_prints(db, home.files, prints, upload.crop.start_s) if x.id != upload.id]

    return home.query(same)


def _within(name: str, windows: Floats, timeline: Timeline, span: Span | None) -> Floats:
    if span is None:
        return windows
    require_sound(name, timeline, span)
    spans = tile_spans(timeline)
    overlaps = spans[:, 1].clip(max=span.end_s) - spans[:, 0].clip(min=span.start_s)
    return windows[overlaps >= overlaps.max() / 2]
