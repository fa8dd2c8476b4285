"""Finds uploads by words: those said in them, those that mean the same, and the names of their tags."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from earmark.errors import UsageError
from earmark.ingest.samples import Floats
from earmark.records import TextHit, Utterance
from earmark.records.stored import Model
from earmark.serving.index import SOUND, TEXT, Index, content_ids, vector_ids
from earmark.serving.recogniser import Recogniser
from earmark.serving.search import SELECTIVE, Filter, Sieve, widening
from earmark.serving.speech.passages import passages, text_of
from earmark.serving.speech.phrases import occurrences
from earmark.store import labels, models, outputs, scores, transcripts
from earmark.store.files import Files
from earmark.store.scores import Heard
from earmark.store.transcripts import words_of

MOST_WORDS = 50
COMMON = 2000  # transcripts; a word that is in so many says least
RAREST = 4  # words, all of which the first candidates have
ENDINGS = ("", "s", "es", "ed", "ing")
MEANING, WORDS, PHRASE = 0.5, 0.35, 0.15  # their shares of a score
LEAST_TAG = 0.3  # the score of a sure tag that has the least in common with the words; it rises to 1


@dataclass(frozen=True)
class Query:
    text: str
    words: list[str]
    meaning: Floats | None = None  # by the live sentence model
    sentences_id: str = ""

    @classmethod
    def of(cls, text: str) -> Query:
        if not 0 < len(words := words_of(text)) <= MOST_WORDS:
            raise UsageError(f"Search for 1 to {MOST_WORDS} words; got {len(words)}.")
        return cls(text.encode(errors="replace").decode(), words)

    def understood(self, files: Files, model: Model) -> Query:
        from earmark.serving.speech.sentences import Sentences

        return replace(self, meaning=Sentences.load(files, model).embed([self.text])[0], sentences_id=model.id)


def uploads_saying(db: Connection, files: Files, query: Query, k: int, only: Filter) -> list[TextHit]:
    total = 1 + transcripts.count(db, COMMON)
    rarity = {word: math.log(total / (0.5 + len(transcripts.saying(db, word, COMMON)))) for word in query.words}
    recogniser = models.in_role(db, "recogniser")
    if not recogniser and not models.ids_of_kind(db, "transcriber"):
        raise UsageError("There are no tags or transcripts to search. Add labels, or set speech = true, and run.")
    new_name, text = labels.new_names(db), Index.open(db, files, query.sentences_id, TEXT)
    classes = recogniser.facts["classes"] if recogniser else []
    named = {name: share for each in classes if (share := _likeness(name := new_name.get(each, each), query.words))}

    is_named = [new_name.get(x, x) in named for x in classes]
    svm = Recogniser.load(files, recogniser).svm if recogniser and named else None
    sound = Index.open(db, files, (recogniser and recogniser.parent_id) or "", SOUND)

    def nearest(most: int) -> Iterator[list[int]]:
        """Each source's candidates, with -1 where it has run out."""
        rarest = sorted(rarity, key=rarity.__getitem__, reverse=True)[:RAREST]
        for words in (rarest, *([word] for word in rarest)):
            yield (found := transcripts.saying(db, words[0], most, *words[1:])) + [-1] * (len(found) < most)
        if query.meaning is not None:
            yield content_ids(text.search(query.meaning[None], most)[1][0]).tolist()
        if svm:  # it is linear, so the windows nearest to its weights are those that it scores best
            cosines, ids = sound.search(np.ascontiguousarray(svm.weights.T[is_named]), 8 * most)
            yield from np.where(cosines + svm.biases[is_named, None] > -1, content_ids(ids), -1).tolist()

    def candidates() -> Iterator[set[int]]:
        for most in widening(k):
            sources = list(nearest(most))
            yield {key for source in sources for key in source}
            if all(-1 in source for source in sources):
                return
        yield from (each for each in sieve.shortlists() if len(each) <= SELECTIVE)

    sieve, hits, seen = Sieve(db, files, only), [], {-1}
    for found in candidates():
        owners = sieve.owners(found - seen)
        seen |= found
        said, heard = transcripts.load(db, files, owners), scores.load(db, files, owners if named else ())
        understood = outputs.contents_of(db, query.sentences_id, among=said)
        for key, own in owners.items():
            vectors = text.fetch(vector_ids(key, len(passages(said[key])))) if key in understood else None
            spoken, tagged = (
                _spoken(query, rarity, said.get(key, []), vectors),
                _tagged(named, new_name, heard.get(key)),
            )
            hits += [replace(hit, id=each.id, source=each.source) for hit in _joined(spoken, tagged) for each in own]
        if len(hits) >= k:
            break
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))[:k]


def _likeness(name: str, words: list[str]) -> float:
    """The share of all their words that a class's name and the query have in common. Commas part a class's names."""

    def is_among(word: str, others: list[str]) -> bool:
        return any(word + ending == other or other + ending == word for other in others for ending in ENDINGS)

    names = filter(None, map(words_of, name.split(",")))
    shared = ((sum(is_among(word, words) for word in own if len(word) > 2 or len(own) == 1), len(own)) for own in names)
    return max((2 * count / (length + len(words)) for count, length in shared), default=0.0)


def _spoken(
    query: Query, rarity: dict[str, float], transcript: list[Utterance], vectors: Floats | None
) -> list[TextHit]:
    """Its best passage, narrowed to the utterances that have the words."""

    def share(utterances: list[Utterance]) -> float:
        return sum(rarity.get(word, 0) for word in set(words_of(text_of(utterances)))) / sum(rarity.values())

    hits = []
    exact = list(occurrences(query.words, transcript))
    for number, passage in enumerate(passages(transcript)):
        cosine = 0.0 if vectors is None or query.meaning is None else float(vectors[number] @ query.meaning)
        phrase = next((run for run in exact if run[0] in passage), None)
        words = 1.0 if phrase else share(passage) ** 2
        best = max(passage, key=lambda each: share([each]))
        shown = phrase or ([best] if share([best]) > 0.5 else passage)
        score = MEANING * cosine + WORDS * words + PHRASE * bool(phrase)
        hits.append(TextHit("", "", score, shown[0].start_s, shown[-1].end_s, text_of(shown), []))
    return sorted((hit for hit in hits if hit.score > 0), key=lambda hit: -hit.score)[:1]


def _tagged(named: dict[str, float], new_name: dict[str, str], heard: Heard | None) -> list[TextHit]:
    hits = []
    for tag in heard.tags if heard else ():
        events = [event for event in heard.events if event.label == tag.label] if heard else []
        if (name := new_name.get(tag.label, tag.label)) in named and events:
            event = max(events, key=lambda each: each.score)
            score = (LEAST_TAG + (1 - LEAST_TAG) * named[name]) * (1 + tag.score) / 2
            hits.append(TextHit("", "", score, event.start_s, event.end_s, None, [name]))
    return hits


def _joined(spoken: list[TextHit], tagged: list[TextHit]) -> list[TextHit]:
    """Each piece of evidence takes its share of what the others leave to 1."""
    if not (hits := spoken + tagged):
        return []
    best, score = max(hits, key=lambda hit: hit.score), 1 - math.prod(1 - hit.score for hit in hits)
    return [replace(best, score=round(score, 4), tags=[name for hit in tagged for name in hit.tags])]
