"""Are 100 reviews that the labelling queue chooses worth more than 100 random ones? The draws of `urban-few`.

True labels stand in for the reviewer. The recogniser is refitted after each 25. The networks are not retrained,
unless `--retrain` ends each arm with a `run`, which takes minutes.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from measuring import data_folder

from earmark import Earmark
from earmark.evaluation.cross_validation import Protocol, draw_splits
from earmark.evaluation.splits import Split, classes_of
from earmark.ingest.sources import read_labelled
from earmark.serving.listening import listen_to_all
from earmark.serving.tagging import Tagger
from earmark.store.home import Home

REVIEWS, NIGHT = 100, 25
RANDOM_ORDERS = 3


def train(home: Path, parts: Split, is_frozen: bool) -> None:
    home.mkdir(parents=True)
    rows = [f"{item.source},{classes_of(item)[0]},{item.group}" for item in parts.labelled]
    (home / "seed.csv").write_text("\n".join(["path,label,group", *rows]))
    (home / "pool.csv").write_text("\n".join(["path,group", *(f"{item.source},{item.group}" for item in parts.pool)]))
    first = Earmark(home).ingest if is_frozen else Earmark(home).run
    first(home / "pool.csv", labeled=home / "seed.csv")


def by_the_queue(earmark: Earmark, truth: dict[str, str]) -> None:
    for _ in range(REVIEWS // NIGHT):
        for item in earmark.queue("labelling", count=NIGHT):
            earmark.decide(item.id, "relabel", labels=truth[item.source], reviewer="the list")
        earmark.index()


def at_random(earmark: Earmark, truth: dict[str, str], sources: list[str]) -> None:
    """Only the last refit counts, so a list does as well as verdicts."""
    path = earmark.home / "random.csv"
    path.write_text("\n".join(["path,label", *(f"{source},{truth[source]}" for source in sources)]))
    earmark.ingest(labeled=path)
    earmark.index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=Path, help="keep the trained homes here, or use those that are")
    parser.add_argument("--folds", nargs="+", default=["1", "2"])
    parser.add_argument("--retrain", action="store_true")
    parser.add_argument("--frozen", action="store_true", help="train no network: the SVM is on encoder zero")
    args = parser.parse_args()
    items = read_labelled(data_folder() / "urbansound" / "clips.csv").items
    truth, results = {item.source: classes_of(item)[0] for item in items}, defaultdict(list)
    refusals = []
    with tempfile.TemporaryDirectory() as scratch:
        for draw, parts in draw_splits(items, Protocol(10, args.folds, draws=2, seed=0, baselines=False)):
            if not (trained := (args.homes or Path(scratch)) / f"{parts.fold}-{draw}").exists():
                train(trained, parts, args.frozen)
            Earmark(trained).index()
            home = Home(trained)
            heard = list(listen_to_all(home.files, Tagger(home).ears, home.settings, parts.test))

            def accuracy(path: Path, heard: list = heard, test: list = parts.test) -> float:
                earmark = Earmark(path)
                is_retrained = args.retrain and earmark.run().encoder
                refusals.extend(version for version in earmark.models() if version.action == "refused")
                records = (
                    earmark.tag([x.source for x in test]) if is_retrained else map(Tagger(Home(path)).record, heard)
                )
                return float(np.mean([max(x.scores, key=x.scores.get) == truth[x.source] for x in records]))

            def copy(trained: Path = trained) -> Earmark:
                return Earmark(shutil.copytree(trained, tempfile.mkdtemp(dir=scratch), dirs_exist_ok=True))

            by_the_queue(chosen := copy(), truth)
            randomly = []
            for order in range(1 if args.retrain else RANDOM_ORDERS):
                rows = np.random.default_rng([draw, order]).permutation(len(parts.pool))[:REVIEWS]
                at_random(earmark := copy(), truth, [parts.pool[row].source for row in rows])
                randomly.append(accuracy(earmark.home))
            figures = {"no reviews": accuracy(trained), "random": np.mean(randomly), "queue": accuracy(chosen.home)}
            print(
                f"fold {parts.fold}, draw {draw + 1}:",
                "; ".join(f"{k} {v:.1%}" for k, v in figures.items()),
                flush=True,
            )
            for name, figure in figures.items():
                results[name].append(figure)
    print("mean:", "; ".join(f"{name} {np.mean(each):.1%}" for name, each in results.items()))
    print("refused by the gate:", len(refusals), *{version.reason for version in refusals})


if __name__ == "__main__":
    main()
