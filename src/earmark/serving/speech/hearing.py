"""The speech stage's work on stored contents. Only `speech = true` imports it, and with it CTranslate2."""

from collections import deque

from earmark.ingest.flac import read_flac
from earmark.records import Utterance
from earmark.records.stored import Model
from earmark.serving import vectors
from earmark.serving.speech.passages import Said, passages, spans_of, text_of
from earmark.serving.speech.sentences import Sentences
from earmark.serving.speech.whisper import Transcription
from earmark.store import transcripts
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.outputs import Written
from earmark.store.transcripts import Transcripts


def transcribe(files: Files, model: Model, language: str | None, batch: list[Content]) -> tuple[Written, Transcripts]:
    transcription = Transcription(files, model, language)
    for content in batch:
        assert content.audio_file
        with files.open(content.audio_file) as file:
            deque(transcription.passing(read_flac(file, content.timeline)), maxlen=0)
    heard = dict(zip((content.id for content in batch), transcription.transcripts(), strict=True))
    return transcripts.write(files, heard), heard


def understand(files: Files, model: Model, transcript: list[Utterance]) -> Said:
    return Said(Sentences.load(files, model).embed(list(map(text_of, passages(transcript)))), spans_of(transcript))


def embed(files: Files, model: Model, batch: list[tuple[int, list[Utterance]]]) -> vectors.Embedded:
    said = {content_id: understand(files, model, transcript) for content_id, transcript in batch}
    return vectors.write(files, model, {key: (each.vectors, each.spans) for key, each in said.items()})
