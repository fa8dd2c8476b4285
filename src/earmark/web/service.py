"""What the requests of one server share: the home, the live model, the workers, and a place for posted files."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Event, Lock
from typing import Annotated

import numpy as np
from fastapi import Depends, Request, UploadFile
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.errors import NoModelError
from earmark.ingest.items import Item, printable
from earmark.ingest.samples import Chunk, Floats
from earmark.ingest.scratch import scratch_folder
from earmark.records import Record
from earmark.records.stored import Model
from earmark.serving.archive import Archive, with_id
from earmark.serving.encoder import BATCH, load_encoder
from earmark.serving.frontend import TILE
from earmark.serving.listening import Ears, Listened, listen_to_media
from earmark.serving.tagging import Tagger
from earmark.serving.topics.overview import places
from earmark.settings import Settings
from earmark.store import models
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.uploads import Upload
from earmark.web.workers import Workers

LEAST_WORKERS = 4  # so that short files get past a few long ones
THREADS = 2  # for a worker's encoder, as a caller is waiting for this one file
LONGEST_NAME = 255


class Service(ExitStack):
    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home
        self.files_in_hand = 0  # counted on the event loop
        self.has_work = Event()  # for the housekeeper
        self.has_labels = Event()  # or topics, that should be learnt now
        self.enter_context(home.kept_open())
        self._scratch = self.enter_context(scratch_folder())
        count = home.settings.server.workers or max(LEAST_WORKERS, home.settings.worker_count)
        self.work = Workers(count, home.settings.stall_s)
        self.callback(self.work.close)
        self._tagger: Tagger | None = None
        self._map: tuple[bytes, NDArray] | None = None
        self._loading = Lock()

    def warm_up(self) -> None:
        self.work.prepare(_prepare, self.home.files, self.home.query(lambda db: models.in_role(db, "encoder")))
        with suppress(NoModelError):
            self.tagger()

    def tagger(self) -> Tagger:
        """That of the models that are live now."""
        if (known := self._tagger) and self.home.query(known.is_live):
            return known
        with self._loading:
            if self._tagger is None or self._tagger is known:
                self._tagger = Tagger(self.home)
            return self._tagger

    def stored(self, upload_id: str) -> tuple[Upload, Record]:
        topics = None
        with suppress(NoModelError):
            topics = self.tagger().topics

        def read(db: Connection) -> tuple[Upload, Record]:
            upload = with_id(db, upload_id)
            return upload, Archive(db, self.home.files, topics=topics).records([upload])[0]

        return self.home.query(read)

    @contextmanager
    def received(self, file: UploadFile) -> Iterator[tuple[Item, Path]]:
        """The name that the caller gave is only ever a text in the answer."""
        name = "".join(filter(str.isprintable, printable(file.filename or "")))[:LONGEST_NAME] or "The file"
        with NamedTemporaryFile(dir=self._scratch) as kept:
            shutil.copyfileobj(file.file, kept)
            kept.flush()
            yield replace(Item.of(name), longest_s=self.home.settings.server.max_duration_s), Path(kept.name)

    def listen(self, ears: Ears, item: Item, media: Path) -> Listened:
        return self.work(_listen, self.home.files, ears, self.home.settings, item, media)

    def places(self, vectors: Floats) -> NDArray:
        """On the map. They take seconds to find, so the last are kept."""
        digest, known = hashlib.sha256(vectors.tobytes()).digest(), self._map
        if known is None or known[0] != digest:
            known = self._map = digest, self.work(places, vectors)
        return known[1]


async def _service(request: Request) -> Service:
    return request.app.state.service


Shared = Annotated[Service, Depends(_service)]


def _prepare(files: Files, encoder: Model | None) -> None:
    if encoder:
        load_encoder(files, encoder, THREADS).embed_tiles([Chunk(0, np.ones(BATCH * TILE, np.int16))])


def _listen(files: Files, ears: Ears, settings: Settings, item: Item, media: Path) -> Listened:
    load_encoder(files, ears.encoder, THREADS)
    return listen_to_media(files, ears, settings, item, media)
