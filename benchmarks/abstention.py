"""What a model does with sounds that it was never taught, and how well it times the ones that it was.

Each trial withholds three ESC-10 classes, leaving their training clips in the pool or out of it, and tests on a fold.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundscapes
from measuring import data_folder

from earmark import Earmark
from earmark.evaluation.splits import classes_of, split
from earmark.ingest.sources import read_labelled
from earmark.times import SAMPLE_RATE

WITHHELD = 3
SOUNDSCAPES = 4
FOREIGN_UPLOADS = 10


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error of the top label, in ten bins."""
    bins = np.minimum((confidences * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def trial(data: Path, fold: int, args: argparse.Namespace, counts: Counter, top: list[tuple[float, bool]]) -> None:
    in_pool, homes = fold % 2 == 1, args.homes
    items = read_labelled(data / "esc10" / "clips.csv").items
    rng = np.random.default_rng(fold)
    classes = np.random.default_rng(0).permutation(sorted({classes_of(item)[0] for item in items}))
    withheld = set(np.roll(classes, -WITHHELD * (fold - 1))[:WITHHELD].tolist())
    parts = split(items, str(fold), None, rng)
    label = {item.source: classes_of(item)[0] for item in items}

    with tempfile.TemporaryDirectory() as scratch:
        folder = (homes or Path(scratch)) / str(fold)
        folder.mkdir(parents=True, exist_ok=True)
        known = [
            f"{item.source},{label[item.source]},{item.group}"
            for item in parts.labelled
            if label[item.source] not in withheld
        ]
        Path(folder, "seed.csv").write_text("\n".join(["path,label,group", *known]))
        pool = [item.source for item in parts.labelled if in_pool and label[item.source] in withheld]
        pool += soundscapes.typical_uploads(data, "12") if args.uploads_in_pool else []
        earmark = Earmark(Path(folder, "home"))
        earmark.run(pool, labeled=Path(folder, "seed.csv"))

        for record in earmark.tag([item.source for item in parts.test]):
            if label[record.source] in withheld:
                counts.update(unknown=1, unknown_tagged=bool(record.tags))
            else:
                counts.update(known=1, known_kept=label[record.source] in [tag.label for tag in record.tags])
                best = max(record.scores, key=record.scores.get)
                top.append((record.scores[best], best == label[record.source]))

        unheard = "345" if args.uploads_in_pool else "12345"  # AudioSet's folds
        beds = soundscapes.backgrounds(data, folds=unheard)
        clips = [(Path(item.source), label[item.source]) for item in parts.test if label[item.source] not in withheld]
        for kind, own in {"foreign": beds, "plain": soundscapes.backgrounds(data, plain=True, folds=unheard)}.items():
            for _ in range(FOREIGN_UPLOADS):
                [record] = earmark.tag(soundscapes.compose(own, [], rng).audio, sample_rate=SAMPLE_RATE)
                counts.update({kind: 1, f"{kind}_tagged": bool(record.tags)})
        hour = soundscapes.needles(beds, clips, rng)
        [record] = earmark.tag(hour.audio, sample_rate=SAMPLE_RATE)
        found = soundscapes.segments([(event.label, event.start_s, event.end_s) for event in record.events])
        counts.update(needles=len(hour.events), found=sum(bool(soundscapes.segments([x]) & found) for x in hour.events))
        for _ in range(SOUNDSCAPES):
            scape = soundscapes.compose(beds, clips, rng)
            [record] = earmark.tag(scape.audio, sample_rate=SAMPLE_RATE)
            events = [(event.label, event.start_s, event.end_s) for event in record.events]
            found, true = soundscapes.segments(events), soundscapes.segments(scape.events)
            false = sum(not soundscapes.segments([event]) & true for event in events)
            counts.update(
                hits=len(found & true), segments=len(found) + len(true), false=false, seconds=soundscapes.LENGTH_S
            )


def report(title: str, counts: Counter, top: list[tuple[float, bool]]) -> None:
    print(
        f"{title}: withheld clips tagged {counts['unknown_tagged']}/{counts['unknown']}, "
        f"known clips with their tag {counts['known_kept']}/{counts['known']}, "
        f"calibration error {calibration_error(*np.array(top).T):.3f}, "
        f"foreign uploads tagged {counts['foreign_tagged']}/{counts['foreign']}, "
        f"those of plain speech and music {counts['plain_tagged']}/{counts['plain']}, "
        f"two-second events found in an hour {counts['found']}/{counts['needles']}, "
        f"segment F1 {2 * counts['hits'] / counts['segments']:.3f}, "
        f"false events an hour {counts['false'] * 3600 / counts['seconds']:.0f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, nargs="+", default=[1, 2, 3, 4], help="odd ones pool the withheld clips")
    parser.add_argument("--homes", type=Path, help="keep the trained homes here, or use those that are")
    parser.add_argument("--uploads-in-pool", action="store_true", help="pool other unlabelled speech and music too")
    args = parser.parse_args()
    total, all_top = Counter(), []
    for fold in args.folds:
        counts, top = Counter(), []
        trial(data_folder(), fold, args, counts, top)
        report(f"fold {fold}, withheld classes {'in' if fold % 2 else 'outside'} the pool", counts, top)
        total.update(counts)
        all_top += top
    report("all", total, all_top)


if __name__ == "__main__":
    main()
