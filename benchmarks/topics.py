"""Topic accuracy from five labels a topic, and how well discovery finds classes.

python benchmarks/topics.py news|coffee|themes|discovery [--work FOLDER] [--tuning]
"""

import argparse
import csv
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from measuring import data_folder
from scipy.io import wavfile
from sklearn.metrics import normalized_mutual_info_score
from soundscapes import at_level, load

from earmark import Earmark, Settings
from earmark.ingest.sources import read_sources
from earmark.serving.listening import Ears, listen_to_all
from earmark.serving.tagging import Tagger
from earmark.store import models
from earmark.store.home import Home
from earmark.times import SAMPLE_RATE

LABELS = 5  # a topic
DRAWS = 20
THEMES = {
    "street": ("car_horn", "siren", "street_music", "engine_idling", "children_playing", "helicopter"),
    "nature": ("rain", "sea_waves", "rooster", "fire_crackling"),
    "home": ("clock_tick", "baby_cry", "person_sneeze", "air_conditioner", "dog_bark"),
    "building site": ("drilling", "jackhammer", "chainsaw", "engine_idling"),
}
UPLOAD_S = 300
OFF_THEME = 0.25  # of an upload's clips
POOL, TESTED = 10, 15  # uploads a theme


def rows_of(name: str) -> list[dict]:
    with (data_folder() / name / "clips.csv").open() as file:
        return [row | {"path": data_folder() / name / row["path"], "set": name} for row in csv.DictReader(file)]


def link_unless_catalogue(source: str, target: str) -> None:
    (shutil.copy if "catalogue" in source else os.link)(source, target)


def lookup_accuracy(home: Path, pool: dict[Path, str], tested: dict[Path, str], speech: bool) -> None:
    """The tested uploads are never stored. They are heard once, as `tag` hears them, and voted on for each draw."""
    settings = Settings(speech=speech)
    Earmark(home, settings=settings).run(list(pool))
    opened = Home(home, settings)
    ears = Ears(*(opened.query(lambda db, x=x: models.in_role(db, x)) for x in ("encoder", "transcriber", "sentences")))
    heard = list(listen_to_all(opened.files, ears, settings, read_sources([list(tested)], None)))
    for with_words in (True, False)[not speech :]:
        right, abstained, worth = [], [], Counter()
        for draw in range(DRAWS):
            rng, chosen = np.random.default_rng(draw), Settings(speech=with_words)
            with tempfile.TemporaryDirectory(dir=home.parent) as folder:
                copy = shutil.copytree(home, Path(folder) / "home", copy_function=link_unless_catalogue)
                with (listed := Path(folder) / "topics.csv").open("w") as file:
                    csv.writer(file).writerow(["path", "topic"])
                    for topic in sorted(set(pool.values())):
                        own = rng.permutation([path for path in pool if pool[path] == topic])[:LABELS]
                        csv.writer(file).writerows((path, topic) for path in own)
                Earmark(copy, settings=chosen).ingest(listed)
                tagger = Tagger(Home(copy, chosen))
                best = [next((each.topic for each in tagger.record(one).topics), None) for one in heard]
            right.append(np.mean([topic == truth for topic, truth in zip(best, tested.values(), strict=True)]))
            abstained.append(np.mean([topic is None for topic in best]))
            worth.update({view: share / DRAWS for view, share in tagger.topics.model.facts["worth"].items()})
        print(
            f"{'sound and words' if with_words else 'sound alone'}: {np.mean(right):.1%} right of {len(tested)} "
            f"(deviation {np.std(right):.1%} over {DRAWS} draws), {np.mean(abstained):.1%} abstained; "
            f"worth {', '.join(f'{view} {share:.2f}' for view, share in worth.items())}",
            flush=True,
        )


def news(work: Path, tuning: bool) -> None:
    from spoken_news import spoken

    stories = spoken(data_folder(), work / "news")
    pool, tested = ({x.path: x.topic for x in stories if x.is_held_out == held} for held in (False, True))
    lookup_accuracy(work / "news-home", pool, tested, speech=True)


def coffee(work: Path, tuning: bool) -> None:
    rows = rows_of("speech")
    pool, tested = ({x["path"]: x["label"] for x in rows if (x["fold"] in "45") == held} for held in (False, True))
    lookup_accuracy(work / "coffee-home", pool, tested, speech=True)


def composed(folder: Path, rows: list[dict], count: int, seed: int) -> dict[Path, str]:
    """Each has sounds of its theme in its own proportions, among others of any theme."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, made = np.random.default_rng(seed), {}
    clips = {name: [x["path"] for x in rows if x["label"] == name] for own in THEMES.values() for name in own}
    for theme, names in THEMES.items():
        for number in range(count):
            shares, parts = rng.dirichlet(np.full(len(names), 2.0)), []
            while sum(map(len, parts)) < UPLOAD_S * SAMPLE_RATE:
                name = rng.choice(list(clips)) if rng.random() < OFF_THEME else rng.choice(names, p=shares)
                parts.append(at_level(load(rng.choice(clips[name])), rng.uniform(-34, -22)))
            audio = np.concatenate(parts)[: UPLOAD_S * SAMPLE_RATE].clip(-1, 1)
            if not (path := folder / f"{theme}-{number}.wav").exists():
                wavfile.write(path, SAMPLE_RATE, (audio * 32_767).astype(np.int16))
            made[path] = theme
    return made


def themes(work: Path, tuning: bool) -> None:
    """For tuning, UrbanSound's first fold is split by source recording."""
    esc, urban = rows_of("esc10"), rows_of("urbansound")
    if tuning:
        first = [x for x in urban if x["fold"] == "1"]
        groups = {x["group"]: None for x in sorted(first, key=lambda x: x["label"])}
        held = set(list(groups)[::2])
        known = [x for x in esc if x["fold"] == "1"] + [x for x in first if x["group"] not in held]
        unheard = [x for x in esc if x["fold"] == "2"] + [x for x in first if x["group"] in held]
    else:
        known = [x for x in esc if x["fold"] in "12"] + [x for x in urban if x["fold"] == "1"]
        unheard = [x for x in esc if x["fold"] in "345"] + [x for x in urban if x["fold"] in "23"]
    work /= "tuning" if tuning else "final"
    pool, tested = composed(work / "pool", known, POOL, 0), composed(work / "tested", unheard, TESTED, 1)
    lookup_accuracy(work / "themes-home", pool, tested, speech=False)


def discovery(work: Path, tuning: bool) -> None:
    """By the topics in the records. Those that have none count as one more cluster."""
    for folds in ("12",) if tuning else ("12345", "345"):
        rows = [row for row in rows_of("esc10") if row["fold"] in folds]
        earmark = Earmark(work / f"discovery-home-{folds}")
        earmark.run(paths := [row["path"] for row in rows])
        for count in (None, 10):
            found = earmark.discover_topics(count)
            topics = [next((each.topic for each in record.topics), "") for record in earmark.show(*map(str, paths))]
            score = normalized_mutual_info_score([row["label"] for row in rows], topics)
            print(
                f"folds {folds}, count {count or 'chosen'}: {len(found)} topics, NMI {score:.3f}, "
                f"{topics.count('')} of {len(rows)} without a topic",
                flush=True,
            )


if __name__ == "__main__":
    trials = {each.__name__: each for each in (news, coffee, themes, discovery)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--work", type=Path, help="keeps the audio and the homes for another time")
    parser.add_argument("--tuning", action="store_true", help="for themes and discovery: only the folds for tuning")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trials[arguments.trial]((arguments.work or Path(scratch)).absolute(), arguments.tuning)
