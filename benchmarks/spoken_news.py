"""News texts read aloud by Piper's synthetic voices: python benchmarks/spoken_news.py DATA FOLDER"""

import csv
import html
import re
import sys
import wave
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from piper_tts import PiperVoice

from earmark.settings import DEFAULT_VOICES
from earmark.ssl.hub import voice_file

VOICES = (*DEFAULT_VOICES, "rhasspy/piper-voices/en/en_GB/cori/high/en_GB-cori-high.onnx")
TURNS = (0, 1, 0, 1, 2, 0, 1)  # the third voice is several times as slow


@dataclass(frozen=True)
class Story:
    path: Path
    topic: str
    text: str
    is_held_out: bool


@cache
def voice(name):
    return PiperVoice.load(voice_file(name))


def speak(text: str, path: Path, name: str = VOICES[0]) -> Path:
    with wave.open(str(draft := path.with_suffix(".part")), "wb") as file:
        voice(name).synthesize_wav(text, file)
    return draft.replace(path)


def readable(text: str) -> str:
    """The texts have remains of HTML, which a voice would spell out."""
    text = html.unescape(re.sub(r" ?(?<!&)(#\d+;|quot;|amp;)", r"&\1", text)).replace("\\", " ")
    return " ".join(re.sub(r"<[^>]*>", " ", text).split())


def stories(data: Path, folder: Path) -> list[Story]:
    """Every third is held out. A voice's turn has nothing to do with the topic."""
    with (data / "speech" / "news_texts.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [
        Story(folder / f"{n:03}.wav", row["label"], readable(row["text"]), n % 3 == 2) for n, row in enumerate(rows)
    ]


def spoken(data: Path, folder: Path) -> list[Story]:
    folder.mkdir(parents=True, exist_ok=True)
    for number, story in enumerate(found := stories(data, folder)):
        if not story.path.exists():
            speak(story.text, story.path, VOICES[TURNS[number % len(TURNS)]])
    return found


if __name__ == "__main__":
    spoken(Path(sys.argv[1]), Path(sys.argv[2]))
