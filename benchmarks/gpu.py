"""Trains a teacher and a student from three labels a class, on the CPU and then on the GPU, and compares the two.

Each device gets a new process, and runs the functions that the jobs do, without Ray. The sounds are generated unless
--esc10 is given; accuracy means little on those.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from measuring import data_folder
from sklearn.linear_model import LogisticRegression

from earmark.demo import SOUNDS, generate
from earmark.ingest.decode import Decoder
from earmark.ingest.flac import write_flac
from earmark.ingest.samples import Chunk, Pcm
from earmark.ingest.silence import trim
from earmark.serving.encoder import Encoder, pool_upload, pool_windows
from earmark.settings import Settings
from earmark.ssl.excerpts import Excerpt, cut, read_audio
from earmark.ssl.foreign import foreign_sounds
from earmark.ssl.frames import FrameCache
from earmark.ssl.hub import fetch_all
from earmark.ssl.lessons import foreign_lessons, real_lessons
from earmark.ssl.pseudo_labelling import pseudo_label
from earmark.ssl.recipe_teacher import load_teacher
from earmark.ssl.student import export
from earmark.ssl.student_training import train_student
from earmark.ssl.teacher_training import train_teacher, with_speeds
from earmark.store import models
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.times import Timeline

LABELS_PER_CLASS = 3
GENERATED_PER_CLASS = 80
FRAMES_TASK, LABELLING_TASK = 36, 108  # excerpts of five seconds that the jobs give to one task


@dataclass(frozen=True)
class Clip:
    excerpt: Excerpt
    chunks: list[Chunk]
    label: str
    is_test: bool


@dataclass
class Clock:
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.seconds[stage] = time.perf_counter() - start


def sounds(esc10_fold: int | None) -> Iterator[tuple[Iterable[Pcm], str, bool]]:
    """Each one's samples and class, and whether it is for testing."""
    if esc10_fold:
        folder = data_folder() / "esc10"
        for row in csv.DictReader((folder / "clips.csv").read_text().splitlines()):
            yield Decoder(folder / row["path"]).blocks(), row["label"], int(row["fold"]) == esc10_fold
    else:
        rng = np.random.default_rng(0)
        for kind in SOUNDS:
            for number in range(GENERATED_PER_CLASS):
                yield [(generate(kind, 5, rng) * 32_767).astype(np.int16)], kind, number % 5 == 0


def stored(files: Files, settings: Settings, esc10_fold: int | None) -> Iterator[Clip]:
    for number, (blocks, label, is_test) in enumerate(sounds(esc10_fold)):
        chunks = list(trim(blocks, settings.silence, 0))
        with files.create(name := f"audio/{number}.flac") as file:
            write_flac(chunks, file)
        timeline = Timeline.of((chunk.start, chunk.end) for chunk in chunks)
        yield Clip(cut(Content(str(number), "ok", 5, False, timeline, name, number))[0], chunks, label, is_test)


def in_tasks(excerpts: list[Excerpt], size: int) -> list[list[Excerpt]]:
    return [excerpts[start : start + size] for start in range(0, len(excerpts), size)]


def probe_accuracy(onnx: bytes, labelled: list[Clip], test: list[Clip]) -> float:
    """Of a logistic regression on the exported student's vectors, from the labels alone."""
    encoder = Encoder(onnx)
    known, unknown = (
        [pool_upload(pool_windows(encoder.embed_tiles(x.chunks), x.excerpt.content.timeline)) for x in clips]
        for clips in (labelled, test)
    )
    probe = LogisticRegression(alpha=0.1).fit(known, [clip.label for clip in labelled])
    return float(probe.score(unknown, [clip.label for clip in test]))


def trial(files: Files, settings: Settings, esc10_fold: int | None) -> dict[str, dict[str, float]]:
    clips, clock = list(stored(files, settings, esc10_fold)), Clock()
    classes = sorted({clip.label for clip in clips})
    shuffled = [clips[i] for i in np.random.default_rng(settings.training.seed).permutation(len(clips))]
    by_class = ([clip for clip in shuffled if clip.label == name and not clip.is_test] for name in classes)
    labelled = [clip for own in by_class for clip in own[:LABELS_PER_CLASS]]
    known, known_targets = [clip.excerpt for clip in labelled], np.eye(len(classes), dtype=np.float32)
    known_targets = known_targets.repeat(LABELS_PER_CLASS, axis=0)
    pool = [clip.excerpt for clip in clips if not clip.is_test and clip.excerpt not in known]
    test = [clip for clip in clips if clip.is_test]
    taught, targets = with_speeds(known, known_targets)
    frames = FrameCache(files, files.temporary("cache"), settings.backbone)

    with clock.timing("loading the backbones"):
        frames.fill(taught[:1])
    with clock.timing("frames"):
        for task in in_tasks(taught + pool, FRAMES_TASK):
            frames.fill(task)
    with clock.timing("teacher"):
        groups = {excerpt.content.id: excerpt.content.key for excerpt in known}
        teacher = train_teacher(frames.read, taught, targets, groups, pool, classes, settings, lambda steps: None)
    model = models.write(files, "teacher", *teacher.saved(), None)

    frames.cache.clear()  # as for uploads that the teacher has not trained on
    with clock.timing("pseudo-labelling"):
        written = [pseudo_label(frames, model, [[each] for each in task]) for task in in_tasks(pool, LABELLING_TASK)]
    rows = (row for each in written for row in files.read_table(each.file, list(each.contents))["scores"].to_pylist())
    guesses = np.array([[score for _, score in row] for row in rows], np.float32)

    frames.fill(known + [clip.excerpt for clip in test])
    with clock.timing("lessons"):
        teacher, chosen = load_teacher(files, model), known + pool
        examples = zip(read_audio(files, chosen), map(frames.read, chosen), [*known_targets, *guesses], strict=True)
        real = list(real_lessons(teacher, examples))
        generated = foreign_sounds(settings.backbone, settings.voices, 2 * settings.student.steps)
        foreign = foreign_lessons(teacher, generated, real)
    with clock.timing("student"):
        student = train_student(real, foreign, settings, lambda steps: None)
    with clock.timing("export"):
        onnx = export(student)

    best = teacher.predict([teacher.reduce(frames.read(clip.excerpt)) for clip in test]).argmax(axis=1)
    accuracy = {
        "teacher": float(np.mean(best == [classes.index(clip.label) for clip in test])),
        "student": probe_accuracy(onnx, labelled, test),
    }
    return {"seconds": clock.seconds | {"all": sum(clock.seconds.values())}, "accuracy": accuracy}


def trial_in_process(environment: dict[str, str]) -> dict[str, dict[str, float]]:
    command = [sys.executable, __file__, *sys.argv[1:], "--here"]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--esc10", type=int, choices=range(1, 6), metavar="FOLD", help="use ESC-10, and test on a fold")
    parser.add_argument("--steps", type=int, help="of each network, in place of the defaults")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-voices", action="store_true", help="give the student no generated speech")
    parser.add_argument("--here", action="store_true", help="run once, on the best device, and print JSON")
    args = parser.parse_args()
    steps: dict[str, object] = {"steps": args.steps} if args.steps else {}
    student = steps | ({"voices": []} if args.no_voices else {})
    settings = Settings.model_validate({"teacher": steps, "student": student, "training": {"seed": args.seed}})
    if not args.here and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU. To time the CPU alone, add --here.")
    fetch_all(settings)
    if args.here:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(trial(Files.in_folder(Path(folder)), settings, args.esc10)))
        return

    cpu, gpu = trial_in_process({"CUDA_VISIBLE_DEVICES": ""}), trial_in_process({})
    print(f"{torch.get_num_threads()} CPU threads against one {torch.cuda.get_device_name()}")
    for stage, cpu_s in cpu["seconds"].items():
        gpu_s = gpu["seconds"][stage]
        print(f"{stage:22} {cpu_s:7.1f} s {gpu_s:7.1f} s {cpu_s / gpu_s:6.1f} times as fast")
    for network, accuracy in cpu["accuracy"].items():
        print(f"{network + ' accuracy':22} {accuracy:9.1%} {gpu['accuracy'][network]:9.1%}")


if __name__ == "__main__":
    main()
