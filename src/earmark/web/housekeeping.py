"""What a server does between requests. Each chore has a thread, so a slow webhook delays nothing else."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from earmark.errors import EarmarkError, HomeBusyError, MissingFileError, NoModelError
from earmark.jobs.labelling import learn
from earmark.serving import merging, vectors
from earmark.serving.index import Index
from earmark.serving.moderation import blocking, webhook
from earmark.settings import SETTINGS_FILE, Settings, load_settings
from earmark.store import blocks, leftovers, models, runs
from earmark.store.home import Home
from earmark.web.service import Service
from earmark.web.workers import Workers

TICK_S = 2.0
RELOADED = ("rules", "queue", "webhook")  # settings

log = logging.getLogger("earmark")


class Housekeeper:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._home = service.home
        self._loaded: list[Index] = []
        self._on_disk = load_settings(self._home.path / SETTINGS_FILE)
        self._is_stopping = False

    @contextmanager
    def running(self) -> Iterator[None]:
        chores = {
            self._follow_settings: Event(),
            self._keep_index: Event(),
            self._announce: Event(),
            self._search_for_copies: self._service.has_work,
            self._learn: Event(),
        }
        for chore, wake in chores.items():
            Thread(target=self._repeat, args=(chore, wake), daemon=True).start()
        try:
            yield
        finally:
            self._is_stopping = True

    def _repeat(self, chore: Callable[[], None], wake: Event) -> None:
        """A fault is logged once, however often it comes back."""
        last = ""
        while not self._is_stopping:
            wake.clear()
            try:
                chore()
                last = ""
            except Exception as error:
                if str(error) != last and not self._is_stopping:
                    log.error("%s", error, exc_info=not isinstance(error, EarmarkError))
                last = str(error)
            wake.wait(TICK_S)

    def _follow_settings(self) -> None:
        if (now := load_settings(self._home.path / SETTINGS_FILE)) != self._on_disk:
            self._on_disk = now
            self._home.settings = self._home.settings.model_copy(update={x: getattr(now, x) for x in RELOADED})
            log.info("The rules, the queue's settings and the webhook were read again. Others need a restart.")

    def _keep_index(self) -> None:
        """Each posted upload adds segments. They are merged here unless a job is running, and are kept loaded."""
        files = self._home.files
        with self._home.reading() as db:
            roles = models.all_roles(db)
            model_ids = [models.FINGERPRINT, *(roles[role] for role in ("encoder", "sentences") if role in roles)]
            indexes = [Index.open(db, files, x, space) for x in model_ids for space in vectors.spaces_of(x)]
            blocked = blocks.where(db, blocks.IS_ACTIVE)
            loose = [] if runs.any_running(db) else [x for x in model_ids if merging.needs_merge(db, x)]
        with suppress(MissingFileError):  # a deletion came between
            self._loaded = [*(index.loaded() for index in indexes), blocking.index_of(files, blocked)]
            for model_id in loose:
                merging.merge(leftovers.for_server(self._home), model_id, lambda db: not runs.any_running(db))
        with suppress(NoModelError):
            self._service.tagger()

    def _announce(self) -> None:
        if problem := webhook.deliver(self._home):
            log.warning("The webhook will be tried again, as %s.", problem)

    def _search_for_copies(self) -> None:
        blocking.search_for_copies(self._home)

    def _learn(self) -> None:
        """In a process of its own, as it may have to start Ray. A running job is waited for."""
        if not (wanted := self._service.has_labels).is_set():
            return
        with closing(Workers(1, stall_s=None)) as learner:
            while wanted.is_set() and not self._is_stopping:
                wanted.clear()
                try:
                    learner(_learn_in, self._home.path, self._home.settings)
                except HomeBusyError:
                    wanted.set()
                    time.sleep(TICK_S)


def _learn_in(path: Path, settings: Settings) -> None:
    learn(Home(path, settings))
