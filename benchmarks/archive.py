"""The same night on an archive of a thousand uploads and on one of a million, each as a whole process.

The archives are made by `filling`, from a home that is given rules, discovered topics, retention and a block. The
night's files are real UrbanSound clips. No training is due, and the checks for that are timed with the rest.
"""

import argparse
import json
import os
import resource
import shutil
import tempfile
from itertools import islice
from pathlib import Path

from filling import fill
from measuring import EARMARK, data_folder, measure

from earmark import Earmark
from earmark.ingest.folders import media_files
from earmark.ingest.items import Item
from earmark.ingest.stamps import stamp_of
from earmark.store import unscreened, uploads
from earmark.store.database import CATALOGUE, in_batches
from earmark.store.home import Home

WITH_AUDIO = 30_000  # uploads: thirty nights'
SETTINGS = """
[[rules]]
tag = "{tag}"

[[rules]]
topic = "{topic}"

[retention]
audio_days = 30
model_days = 90
"""


def prepare(home: Path, base: Path) -> None:
    earmark = Earmark(shutil.copytree(home, base))
    earmark.index()
    topic = earmark.discover_topics()[0]
    earmark.delete(topic.examples[0], block=True)
    with (base / "earmark.toml").open("a") as settings:
        settings.write(SETTINGS.format(tag=earmark.status().classes[0], topic=topic.topic))


def filled(base: Path, path: Path, size: int) -> Path:
    if not path.exists():
        shutil.rmtree(draft := path.with_suffix(".part"), ignore_errors=True)
        fill(Home(shutil.copytree(base, draft)), size, WITH_AUDIO)
        draft.rename(path)
    measure(*EARMARK, "--home", path, "run")  # it catches up, as the last of the nights would have
    return path


def linked(archive: Path, path: Path) -> Path:
    """Only the catalogue is ever changed in place."""
    shutil.copytree(archive, path, copy_function=os.link, ignore=shutil.ignore_patterns(f"{CATALOGUE}*", "job.lock"))
    shutil.copy(archive / CATALOGUE, path)
    os.sync()
    return path


def store_old_files(home: Home, folder: Path, count: int) -> None:
    """Empty files, each recorded as read and as a copy of one upload."""
    folder.mkdir()
    with home.writing() as db:
        [content_id] = uploads.content_ids(db, 1)
        for numbers in in_batches(range(count)):
            batch = []
            for path in (folder / f"{number}.mp4" for number in numbers):
                path.touch()
                item = Item.of(str(path))
                batch.append(uploads.Upload(item.id, item.source, item.crop, stamp_of(path), content_id))
            uploads.put(db, batch)
        unscreened.remove(db, unscreened.listed(db))


def timed(home: Path, *command: object) -> tuple[float, float, str]:
    """Seconds by the clock and on the CPU without Ray's processes; and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measured = measure(*EARMARK, "--home", home, *command, "--json")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return measured.seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, measured.output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a home with a trained model, which is copied")
    parser.add_argument("--keep", type=Path, help="a folder in which the filled archives are kept, and found again")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--files", type=int, default=1000, help="how many the night adds")
    parser.add_argument("--old-files", type=int, default=100_000, help="how many unchanged ones a folder holds")
    args = parser.parse_args()
    new = list(islice(media_files(data_folder() / "urbansound"), args.files))
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(dir=args.keep) as name:
        scratch = Path(name).absolute()
        kept = args.keep or scratch
        if not (kept / "base").exists():
            prepare(args.home, scratch / "draft")
            (scratch / "draft").rename(kept / "base")
        archives = [filled(kept / "base", kept / str(size), size) for size in args.sizes]
        (night := scratch / "night.txt").write_text("\n".join(map(str, new)))
        commands = {
            f"run, {len(new):,} new files": ["run", night],
            "run, nothing new": ["run"],
            "status": ["status"],
            "show": ["show", "old-500"],
            "labels": ["labels"],
            "topics list": ["topics", "list"],
            "delete": ["delete", "old-500"],
        }
        first: dict[str, float] = {}
        for size, archive in zip(args.sizes, archives, strict=True):
            print(f"{size:,} uploads")
            home = linked(archive, scratch / f"copy-{size}")
            for title, command in commands.items():
                seconds, cpu_s, output = timed(home, *command)
                ratio = seconds / first.setdefault(title, seconds)
                print(f"  {title}: {seconds:.2f} s ({cpu_s:.2f} s of CPU), {ratio:.2f} times the first", flush=True)
                if command[0] == "run":
                    report = json.loads(output)
                    assert not (report["teacher"] or report["encoder"] or report["recogniser"]), "It trained."
                    print(f"    tagged {report['tagged']:,}; seconds in each stage: {report['seconds']}")
        if args.old_files:
            store_old_files(Home(home), scratch / "old", args.old_files)
            timed(home, "run")
            seconds, cpu_s, output = timed(home, "run", scratch / "old")
            print(f"run, {json.loads(output)['unchanged']:,} unchanged files: {seconds:.2f} s ({cpu_s:.2f} s of CPU)")


if __name__ == "__main__":
    main()
