"""The time and memory of each feature on an archive of two sizes, through the command, Python and HTTP.

The uploads are made without audio. Each has the vectors of one of the home's own, moved in the direction of one of
many made-up classes, with jitter. So the times are telling, and the tags are not.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from measuring import EARMARK, Measured, measure
from service import served, session

from earmark import Earmark
from earmark.records.stored import Label
from earmark.serving import vectors
from earmark.serving.encoder import unit
from earmark.serving.fingerprints import DIMENSIONS, STORED
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, Index
from earmark.store import contents, labels, models, uploads
from earmark.store.database import in_batches
from earmark.store.home import Home
from earmark.store.uploads import Upload
from earmark.times import WHOLE

PER_CLASS = 40  # uploads
ROWS = 5  # of the list, for each upload
RULES = 8  # for each class; two in three uploads get a tag, so there are about five queue items for each
GIVEN_TOPICS = 50
CLASS_SHIFT, JITTER = 0.5, 0.3  # beside a window's length of 1
ROUTES = ("uploads/upload-7", "queue", "rules", "status", "classes", "topics", "map", "queue.csv")

Steps = Iterator[tuple[str, Callable[[], object]]]


def add_uploads(home: Home, count: int) -> dict[int, int]:
    """Gives the made-up class of each new content."""
    rng, classes = np.random.default_rng(0), {}
    with home.reading() as db:
        encoder, fingerprint = models.in_role(db, "encoder"), models.by_id(db, models.FINGERPRINT)
        real = list(contents.by_ids(db, contents.sample(db, encoder.id, count)).values())
        sound = Index.open(db, home.files, encoder.id, SOUND)
    windows = [vectors.windows_of(sound, content) for content in real]
    directions = unit(rng.normal(size=(count // PER_CLASS, windows[0].shape[1])))
    for numbers in in_batches(range(count), 2000):
        heard, prints, batch = {}, {}, []
        with home.writing() as db:
            for number in numbers:
                kind = number % len(directions)
                like = (kind + rng.integers(3)) % len(real)  # so a class shares its sounds with others
                key = contents.add(db, replace(real[like], key=rng.bytes(32).hex()))
                moved = (
                    windows[like] + CLASS_SHIFT * directions[kind] + JITTER * unit(rng.normal(size=windows[like].shape))
                )
                heard[key], classes[key] = (unit(moved), tile_spans(real[like].timeline)), kind
                spans = STORED.spans(real[like].timeline)
                prints[key] = unit(rng.normal(size=(len(spans), DIMENSIONS))), spans
                batch.append(Upload(f"upload-{number}", f"/uploads/{number}.m4a", WHOLE, content_id=key))
            uploads.put(db, batch)
            for model, made in ((encoder, heard), (fingerprint, prints)):
                vectors.commit(db, model, vectors.write(home.files, model, made))
    return classes


def add_rules(path: Path) -> None:
    rule = '[[rules]]\ntag = "{0}"\nname = "{0} {1}"'.format
    rules = [rule(name, number) for name in Earmark(path).status().classes for number in range(RULES)]
    (path / "earmark.toml").write_text("\n".join(rules))


def give_topics(home: Home, classes: dict[int, int]) -> None:
    """To every other upload."""
    with home.writing() as db:
        chosen = uploads.by_content(db, list(classes)[::2]).items()
        uploads.put(db, [replace(own, topic=f"subject {classes[key] // 2 % GIVEN_TOPICS}") for key, [own] in chosen])


def give_labels(home: Home, classes: dict[int, int]) -> None:
    stated = [(key, Label(f"class {kind}")) for key, kind in classes.items()]
    with home.writing() as db:
        labels.replace_list(db, "made up", labels.LIST, stated, {label.name for _, label in stated})


def write_list(path: Path, count: int) -> Path:
    rows = (f"clips/{x}.m4a,{x % 900},{x % 900 + 10},class {x % 500},video {x // 3},Title {x}" for x in range(count))
    path.write_text("\n".join(["path,start,end,label,group,title", *rows]))
    return path


def steps(path: Path, count: int) -> Steps:
    """Each leaves the home as the next needs it."""

    def command(*arguments: object) -> Callable[[], Measured]:
        return partial(measure, *EARMARK, "--home", path, *arguments, watch_memory=True)

    listed = write_list(path.parent / "list.csv", ROWS * count)
    yield "ingest --dry-run of a list", command("ingest", "--dry-run", "--labeled", listed)
    command("index")()  # a home of an earlier format may have work waiting
    classes = add_uploads(Home(path), count)
    yield "index: tags from vectors", command("index")
    add_rules(path)
    yield "rescore: filling the queue", command("rescore")
    earmark = Earmark(path)
    yield "Python: show", partial(earmark.show, "upload-7")
    yield "Python: the labelling queue", partial(earmark.queue, "labelling")
    yield "queue", command("queue")
    for suffix in ("jsonl", "csv", "parquet"):
        yield f"export as {suffix}", command("export", path.parent / f"results.{suffix}")
    yield "topics discover", command("topics", "discover")
    give_topics(Home(path), classes)
    yield "index: given topics", command("index")
    yield "topics list", command("topics", "list")
    yield "Python: lease and decide", lambda: earmark.decide(earmark.lease("me").id, "reject", reviewer="me")
    client = session(earmark.add_token("timer", "admin"))
    with served(path) as url:

        def request(method: str, route: str) -> Callable[[], None]:
            return lambda: client.request(method, f"{url}/v1/{route}").raise_for_status()

        yield from ((f"GET /v1/{route}", request("GET", route)) for route in ROUTES)
        yield "GET /v1/map again", request("GET", "map")
        yield "POST /v1/leases", request("POST", "leases")
    give_labels(Home(path), classes)
    yield "index: refitting, with all uploads labelled", command("index")
    yield "index with nothing new", command("index")
    yield "rescore with the many classes", command("rescore")
    yield "labels --json", command("labels", "--json")


def timed(step: Callable[[], object]) -> tuple[float, str]:
    start, result = time.monotonic(), step()
    return time.monotonic() - start, f"{result.largest_gb:.2f} GB" if isinstance(result, Measured) else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a home with a trained model, which is copied")
    parser.add_argument("--uploads", type=int, nargs=2, default=(2000, 20_000))
    args = parser.parse_args()
    before: dict[str, float] = {}
    for count in args.uploads:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{count:,} uploads, {count // PER_CLASS} classes, a list of {ROWS * count:,} rows")
            home = shutil.copytree(args.home, Path(scratch, "home"))
            for name, step in steps(home, count):
                seconds, memory = timed(step)
                growth = f"{seconds / before[name]:.1f} times as long" if name in before else ""
                print(f"  {name:44}{seconds:7.2f} s  {memory:9}{growth}", flush=True)
                before[name] = seconds
            print(f"  The queue had {sum(Earmark(home).status().queue.values()):,} items.")


if __name__ == "__main__":
    main()
