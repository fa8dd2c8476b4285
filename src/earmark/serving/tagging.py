"""Tags with the live models, for inputs that are not stored."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection

from earmark.errors import NoModelError
from earmark.ingest.items import Item
from earmark.records import Record
from earmark.records.stored import Model
from earmark.serving.listening import Ears, Listened, listen_to_all
from earmark.serving.recogniser import Recogniser
from earmark.serving.topics.lookup import TopicLookup, live_model
from earmark.store import labels, models, runs
from earmark.store.home import Home
from earmark.store.scores import Heard


def live_encoder(db: Connection) -> Model:
    if encoder := models.in_role(db, "encoder"):
        return encoder
    raise NoModelError("Nothing is indexed yet. Run `earmark run FOLDER`, or `earmark index` after `earmark ingest`.")


def nothing_heard(recogniser: Model) -> Heard:
    return Heard(dict.fromkeys(recogniser.facts["classes"], 0.0), model=recogniser.id)


class Tagger:
    """The models that were live when it was made. With given topics and no classes, it gives topics alone."""

    def __init__(self, home: Home, with_neighbours: bool = False) -> None:
        def live(db: Connection) -> tuple[dict[str, str], Model | None, TopicLookup | None, Ears]:
            model, topics = models.in_role(db, "recogniser"), live_model(db, "topics")
            if not model and not (topics and topics.facts["kind"] == "given"):
                raise NoModelError(_why_no_recogniser(db))
            ears = Ears(live_encoder(db))
            if home.settings.speech:
                ears = replace(ears, transcriber=_transcriber(db), sentences=models.in_role(db, "sentences"))
            return models.all_roles(db), model, TopicLookup.live(db, home.files, with_neighbours), ears

        self._home = home
        self._roles, self.model, self.topics, self.ears = home.query(live)
        self._recogniser = Recogniser.load(home.files, self.model) if self.model else None

    def is_live(self, db: Connection) -> bool:
        return self._roles == models.all_roles(db) and (self.topics is None or self.topics.is_live(db))

    def tag(self, items: list[Item]) -> Iterator[Record]:
        return map(self.record, listen_to_all(self._home.files, self.ears, self._home.settings, items))

    def record(self, listened: Listened) -> Record:
        record = replace(listened.record, model=self.model.id if self.model else None)
        if record.status != "ok":
            return replace(record, **vars(nothing_heard(self.model))) if self.model and not record.error else record
        if self._recogniser:
            record = replace(record, **vars(self._recogniser.recognise(listened.windows, listened.timeline)))
        if self.topics:
            parts = self.topics.describer.parts(listened.windows, listened.timeline, listened.said)
            record = replace(record, topics=self.topics.vote(parts))
        return record


def _transcriber(db: Connection) -> Model:
    if model := models.in_role(db, "transcriber"):
        return model
    raise NoModelError("speech is on, but its models are not in the home yet. Run `earmark index`.")


def _why_no_recogniser(db: Connection) -> str:
    if any((run.command, run.outcome) == ("run", "running") for run in runs.latest(db, 1)):
        return "There is no model yet. A run has not ended, as `earmark runs` shows."
    if labels.named_classes(db):
        return "There is no model yet, though there are labels. Run `earmark run`, which trains one or says why not."
    return (
        "There is no model, as there are no labels yet. Add a few with `earmark run --labeled SEED`, where SEED is "
        'a folder with a sub-folder for each class, or a list with the columns "path" and "label".'
    )
