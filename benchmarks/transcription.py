"""The speech stage beside the plain transformers pipeline, and what it makes of clips without speech.

python benchmarks/transcription.py speed|quiet [--work FOLDER]
"""

import argparse
import re
import tempfile
import time
from functools import partial
from pathlib import Path

import jiwer
from joblib import Parallel, cpu_count, delayed
from measuring import data_folder
from soundscapes import load
from spoken_news import spoken
from topics import rows_of

from earmark.ingest.samples import as_floats
from earmark.ingest.silence import trim
from earmark.serving.speech.whisper import Transcription
from earmark.settings import SilenceSettings
from earmark.settings.transcription import TranscriptionSettings
from earmark.ssl import converting
from earmark.store import models
from earmark.store.files import Files
from earmark.times import SAMPLE_RATE

MODEL = TranscriptionSettings().model
STORIES = 40  # of the held-out ones
VOICED = "speech|speak|conversation|narration|sing|rapping|choir|chant|shout|yell|babbl|whisper|chatter|crowd|hubbub"


def transcribed(files, model, clips):
    transcription = Transcription(files, model, None)
    for clip in clips:
        list(transcription.passing(trim([clip], SilenceSettings(), 0)))
    return [" ".join(each.text for each in transcript) for transcript in transcription.transcripts()]


def earmark_runtime(work: Path):
    """Gives a function that transcribes clips, with a process for each core."""
    files, parallel = Files.in_folder(work), Parallel(cpu_count())
    hear = partial(transcribed, files, models.write(files, "transcriber", *converting.transcriber(MODEL), None))

    def run(clips):
        shares = parallel(delayed(hear)(clips[first :: cpu_count()]) for first in range(cpu_count()))
        return [shares[number % cpu_count()][number // cpu_count()] for number in range(len(clips))]

    return run


def plain_pipeline(**generation):
    """Timestamps are asked for, as Earmark gives them, and as the pipeline needs them past 30 s."""
    from transformers import pipeline

    plain = pipeline("automatic-speech-recognition", model=MODEL, device="cpu", return_timestamps=True)
    return lambda clips: [plain(as_floats(clip), generate_kwargs=generation)["text"] for clip in clips]


def speed(work: Path) -> None:
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    stories = [story for story in spoken(data_folder(), work / "news") if story.is_held_out][:STORIES]
    clips, tidy = [load(story.path) for story in stories], EnglishTextNormalizer({})
    print(f"{len(clips)} stories, {sum(map(len, clips)) / SAMPLE_RATE:.0f} s of synthetic speech, {MODEL}")
    own_s = None
    runtimes = {
        "Earmark": earmark_runtime(work),
        "pipeline, greedy": plain_pipeline(num_beams=1),
        "pipeline, as it comes": plain_pipeline(),
    }
    for name, run in runtimes.items():
        run(clips[: cpu_count()])  # loads the model
        start = time.monotonic()
        texts = run(clips)
        seconds = time.monotonic() - start
        own_s = own_s or seconds
        errors = jiwer.wer([tidy(story.text) for story in stories], list(map(tidy, texts)))
        print(f"{name}: {seconds:.1f} s, {seconds / own_s:.2f} times Earmark's; word errors {errors:.1%}", flush=True)


def quiet(work: Path) -> None:
    """Clips whose labels name no voice. UrbanSound's children, who do talk, are left out."""
    audioset = [row for row in rows_of("audioset") if not re.search(VOICED, row["all_labels"].lower())]
    urban = [row for row in rows_of("urbansound") if row["fold"] != "1" and row["label"] != "children_playing"]
    groups = {
        "AudioSet music": [row for row in audioset if "Music" in row["all_labels"]],
        "AudioSet, the rest": [row for row in audioset if "Music" not in row["all_labels"]],
        "street music": [row for row in urban if row["label"] == "street_music"],
        "UrbanSound, the rest": [row for row in urban if row["label"] != "street_music"],
        "ESC-10": rows_of("esc10"),
    }
    run = earmark_runtime(work)
    for name, rows in groups.items():
        texts = run([load(row["path"]) for row in rows])
        print(f"{name}: no transcript in {texts.count('')} of {len(texts)}; {[x for x in texts if x][:6]}", flush=True)


if __name__ == "__main__":
    trials = {each.__name__: each for each in (speed, quiet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--work", type=Path, help="keeps the spoken news for another time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trials[arguments.trial]((arguments.work or Path(scratch)).absolute())
