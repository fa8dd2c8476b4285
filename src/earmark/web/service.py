"""What the requests of one server share: the home, the live model, the workers, and a place for posted files."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Event, Lock
from typing import Annotated

import numpy as np
from fastapi import Depends, Request, UploadFile
from sqlalchemy import Connection

from earmark.errors import NoModelError
from earmark.ingest.items import Item, printable
from earmark.ingest.samples import Chunk
from earmark.ingest.scratch import scratch_folder
from earmark.records import Record
from earmark.serving.archive import Archive, with_id
from earmark.serving.encoder import BATCH, load_encoder
from earmark.serving.frontend import TILE
from earmark.serving.listening import Listened, listen_to_media
from earmark.serving.tagging import Tagger
from earmark.settings import Settings
from earmark.store import models
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.models import Model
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
        self.has_labels = Event()  # that the recogniser should learn now
        self.enter_context(home.kept_open())
        self._scratch = self.enter_context(scratch_folder())
        count = home.settings.server.workers or max(LEAST_WORKERS, home.settings.worker_count)
        self.work = Workers(count, home.settings.stall_s)
        self.callback(self.work.close)
        self._tagger: Tagger | None = None
        self._loaded_at = 0.0
        self._loading = Lock()

    def warm_up(self) -> None:
        self.work.prepare(_prepare, self.home.files, self.home.query(lambda db: models.in_role(db, "encoder")))
        with suppress(NoModelError):
            self.tagger()

    def tagger(self, fresher_than_s: float = float("inf")) -> Tagger:
        """That of the model that is live now. Its topics' voters are as they were when it was loaded."""
        live = self.home.query(lambda db: models.in_role(db, "recogniser"))
        is_fresh = time.monotonic() - self._loaded_at < fresher_than_s
        if (known := self._tagger) and live and known.model.id == live.id and is_fresh:
            return known
        with self._loading:
            if self._tagger is None or self._tagger is known:
                self._tagger, self._loaded_at = Tagger(self.home), time.monotonic()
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

    def listen(self, encoder: Model, item: Item, media: Path) -> Listened:
        return self.work(_listen, self.home.files, encoder, self.home.settings, item, media)


async def _service(request: Request) -> Service:
    return request.app.state.service


Shared = Annotated[Service, Depends(_service)]


def _prepare(files: Files, encoder: Model | None) -> None:
    if encoder:
        load_encoder(files, encoder, THREADS).embed_tiles([Chunk(0, np.ones(BATCH * TILE, np.int16))])


def _listen(files: Files, encoder: Model, settings: Settings, item: Item, media: Path) -> Listened:
    load_encoder(files, encoder, THREADS)
    return listen_to_media(files, encoder, settings, item, media)
