"""Tags and searches with the live model, for inputs that are not stored."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection

from earmark.errors import NoModelError
from earmark.ingest.items import Item
from earmark.records import Record
from earmark.serving.encoder import pool_upload
from earmark.serving.listening import Listened, listen_to_all
from earmark.serving.recogniser import Recogniser
from earmark.serving.topics import TopicLookup
from earmark.store import labels, models
from earmark.store.home import Home
from earmark.store.models import Model
from earmark.store.scores import Heard


def live_encoder(db: Connection) -> Model:
    if encoder := models.in_role(db, "encoder"):
        return encoder
    raise NoModelError("Nothing is indexed yet. Run `earmark run FOLDER`, or `earmark index` after `earmark ingest`.")


def nothing_heard(recogniser: Model) -> Heard:
    return Heard(dict.fromkeys(recogniser.facts["classes"], 0.0), model=recogniser.id)


class Tagger:
    """The encoder, recogniser and topics that were live when it was made."""

    def __init__(self, home: Home, with_neighbours: bool = False) -> None:
        def live(db: Connection) -> tuple[Model, Model, TopicLookup]:
            if (model := models.in_role(db, "recogniser")) is None:
                raise NoModelError(_why_no_recogniser(db))
            encoder = live_encoder(db)
            return model, encoder, TopicLookup(db, home.files, encoder.id, with_neighbours)

        self._home = home
        self.model, self.encoder, self.topics = home.query(live)
        self._recogniser = Recogniser.load(home.files, self.model)

    def tag(self, items: list[Item]) -> Iterator[Record]:
        return map(self.record, listen_to_all(self._home.files, self.encoder, self._home.settings, items))

    def record(self, listened: Listened) -> Record:
        record = replace(listened.record, model=self.model.id)
        if record.status != "ok":
            return record if record.error else replace(record, **vars(nothing_heard(self.model)))
        heard = self._recogniser.recognise(listened.windows, listened.timeline)
        return replace(record, **vars(heard), topics=self.topics.vote(pool_upload(listened.windows)))


def _why_no_recogniser(db: Connection) -> str:
    if labels.named_classes(db):
        return "There is no model yet, though there are labels. Run `earmark run`, which trains one or says why not."
    return (
        "There is no model, as there are no labels yet. Add a few with `earmark run --labeled SEED`, where SEED is "
        'a folder with a sub-folder for each class, or a list with the columns "path" and "label".'
    )
