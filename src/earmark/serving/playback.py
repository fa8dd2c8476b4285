"""A stretch of a stored upload, as a WAV file."""

import io
import wave

from earmark.errors import UsageError
from earmark.ingest.flac import read_span
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.times import SAMPLE_RATE, Span

LONGEST_S = 120


def wav(files: Files, content: Content, span: Span) -> bytes:
    """It starts at the span's start, and trimmed silence is put back, so times in it are those of the original."""
    if span.length_s > LONGEST_S + 0.01:
        raise UsageError(f"At most {LONGEST_S} s are played at a time; got {span.length_s:g}.")
    assert content.audio_file
    with files.open(content.audio_file) as file:
        samples = read_span(file, content.timeline, span)
    with wave.open(encoded := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
        writer.writeframes(samples.tobytes())
    return encoded.getvalue()
