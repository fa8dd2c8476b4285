"""Does an unhelpful pool do harm? The draws of `esc10-few`, with a pool that is mostly foreign or badly skewed."""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import data_folder
from soundscapes import RELATED

from earmark.evaluation.cross_validation import FULL, LABELS_ALONE, Protocol, draw_splits
from earmark.evaluation.splits import classes_of
from earmark.evaluation.trials import Trials
from earmark.ingest.items import Item
from earmark.ingest.sources import read_labelled
from earmark.jobs.cluster import Cluster
from earmark.progress import unreported
from earmark.settings import Settings

FOREIGN_PER_KNOWN = 4
SKEW = 20


def foreign_items(data: Path) -> list[Item]:
    """Street sounds, YouTube crops and speech whose labels name nothing like a class of ESC-10."""
    items = [x for name in ("urbansound", "audioset", "speech") for x in read_labelled(data / name / "clips.csv").items]
    names = (item.metadata.get("all_labels", " ".join(classes_of(item))).lower() for item in items)
    kept = (item for item, name in zip(items, names, strict=True) if not any(word in name for word in RELATED))
    return [replace(item, labels=()) for item in kept]


def skewed(pool: list[Item], label: dict[str, str], rng: np.random.Generator) -> list[Item]:
    """The classes' sizes fall geometrically, in a random order, from 20 clips to one."""
    names = rng.permutation(sorted(set(label.values())))
    room = Counter(dict(zip(names, np.geomspace(SKEW, 1, len(names)).round(), strict=True)))
    kept = []
    for item in (pool[row] for row in rng.permutation(len(pool))):
        if room[label[item.id]] > 0:
            room[label[item.id]] -= 1
            kept.append(item)
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", nargs="+", default=["3", "4", "5"])
    parser.add_argument("--keep", action="store_true", help="leave the labels-only trials for `accuracy.py esc10-few`")
    args = parser.parse_args()
    items = read_labelled(data_folder() / "esc10" / "clips.csv").items
    label, foreign = {item.id: classes_of(item)[0] for item in items}, foreign_items(data_folder())

    accuracies = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, Cluster(Settings()) as cluster:
        trials = Trials(Settings(), cluster, Path(scratch), unreported)
        for _, parts in draw_splits(items, Protocol(3, args.folds, draws=1, seed=0, baselines=True)):
            rng = np.random.default_rng(int(parts.fold))
            others = [foreign[row] for row in rng.permutation(len(foreign))[: FOREIGN_PER_KNOWN * len(parts.pool)]]
            pools = {"80% foreign": parts.pool + others, "skewed": skewed(parts.pool, label, rng)}
            runs = {name: (replace(parts, pool=pool), FULL) for name, pool in pools.items()}
            for name, run in (runs | {f"labels alone, {method}": (parts, method) for method in LABELS_ALONE}).items():
                trial = trials.get(*run)
                pairs = zip(parts.test, trial.scores, strict=True)
                accuracies[name].append(np.mean([max(row, key=row.get) == label[item.id] for item, row in pairs]))
                print(f"fold {parts.fold}, {name}: {accuracies[name][-1]:.1%} ({trial.train_s:.0f} s)", flush=True)
        if not args.keep:
            trials.kept.forget()
    print("mean:", "; ".join(f"{name} {np.mean(each):.1%}" for name, each in accuracies.items()))


if __name__ == "__main__":
    main()
