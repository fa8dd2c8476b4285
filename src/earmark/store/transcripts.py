"""What is said in each content: utterances in Parquet, and in the catalogue which words occur."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, exists, func, insert, select

from earmark.records import Utterance
from earmark.store import models, outputs, schema, unscreened
from earmark.store.database import in_batches
from earmark.store.files import Files
from earmark.store.outputs import Written

UTTERANCE = {"start_s": pa.float64(), "end_s": pa.float64(), "text": pa.string(), "language": pa.string()}

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces
_IGNORED = re.compile("['\u2019\u0300-\u036f]")  # apostrophes and accents
_WORD = re.compile(f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")  # \w lacks Indic vowel signs
_IS_TRANSCRIPT = schema.outputs.c.model_id.in_(select(schema.models.c.id).where(schema.models.c.kind == "transcriber"))

Transcripts = dict[int, list[Utterance]]


def words_of(text: str) -> list[str]:
    """Without letter case, accents or punctuation. In a script without spaces, each sign is a word."""
    return _WORD.findall(_IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold()))


def write(files: Files, by_content: Transcripts) -> Written:
    rows = [asdict(each) | {"content_id": key} for key, transcript in by_content.items() for each in transcript]
    table = pa.Table.from_pylist(rows, pa.schema({"content_id": pa.int64()} | UTTERANCE))
    return Written(files.write_table("transcripts", table), {key: bool(own) for key, own in by_content.items()})


def commit(db: Connection, model_id: str, written: Written, by_content: Transcripts) -> set[int]:
    """Commits nothing if another writer has transcribed some of the contents meanwhile, and gives those."""
    if taken := among(db, by_content):
        return taken
    outputs.add(db, model_id, written)
    heard = {key: {_hash(word) for each in own for word in words_of(each.text)} for key, own in by_content.items()}
    if rows := [{"word_hash": word, "content_id": key} for key, words in heard.items() for word in words]:
        db.execute(insert(schema.words), rows)
    unscreened.add(db, schema.uploads.c.content_id.in_(by_content))
    return set()


def exist(content_id: ColumnElement[int], with_words: bool = False) -> ColumnElement[bool]:
    """Whether it has been heard for speech, by whichever model."""
    conditions = [schema.outputs.c.has_class] if with_words else []
    return exists().where(schema.outputs.c.content_id == content_id, _IS_TRANSCRIPT, *conditions)


def among(db: Connection, content_ids: Iterable[int]) -> set[int]:
    """Those that have been heard for speech."""
    column = schema.outputs.c.content_id
    query = select(column).where(_IS_TRANSCRIPT)
    return {content_id for some in in_batches(content_ids) for content_id in db.scalars(query.where(column.in_(some)))}


def load(db: Connection, files: Files, content_ids: Iterable[int]) -> Transcripts:
    """Of those in which words were heard."""
    found = defaultdict(list)
    if model_ids := models.ids_of_kind(db, "transcriber"):
        for table in outputs.read(db, files, model_ids, content_ids, schema.outputs.c.has_class):
            for row in table.to_pylist():
                key = row.pop("content_id")
                found[key].append(Utterance(**row))
    return dict(found)


def count(db: Connection, most: int) -> int:
    """Of those that have words."""
    some = select(schema.outputs.c.content_id).where(_IS_TRANSCRIPT, schema.outputs.c.has_class).limit(most)
    return db.execute(select(func.count()).select_from(some.subquery())).scalar_one()


def saying(db: Connection, word: str, most: int, *also: str) -> list[int]:
    """The latest contents in which a word is said, and each of the others too."""
    words = schema.words
    query = select(words.c.content_id).where(words.c.word_hash == _hash(word))
    for other, alias in ((other, words.alias()) for other in also):
        query = query.where(exists().where(alias.c.word_hash == _hash(other), alias.c.content_id == words.c.content_id))
    return list(db.scalars(query.order_by(words.c.content_id.desc()).limit(most)))


def is_said(db: Connection, word: str, where: ColumnElement[bool]) -> bool:
    return bool(db.scalar(select(exists().where(schema.words.c.word_hash == _hash(word), where))))


def _hash(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=8).digest(), signed=True)
