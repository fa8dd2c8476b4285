"""A first `run` on ESC-10 with a few labels, then `tag` on a fold that it never saw, then a second `run`."""

import argparse
import csv
import json
import random
import tempfile
from pathlib import Path

from measuring import EARMARK, data_folder, measure


def write_list(path: Path, rows: list[dict[str, str]], columns: list[str]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test-fold", default="5")
    parser.add_argument("--labels-per-class", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--home", type=Path, help="keep the trained home here")
    args = parser.parse_args()

    folder = data_folder() / "esc10"
    with (folder / "clips.csv").open() as file:
        rows = [row | {"path": str(folder / row["path"])} for row in csv.DictReader(file)]
    test = [row for row in rows if row["fold"] == args.test_fold]
    train = [row for row in rows if row["fold"] != args.test_fold]
    rng = random.Random(args.seed)
    seed = [
        row
        for label in sorted({row["label"] for row in rows})
        for row in rng.sample([row for row in train if row["label"] == label], args.labels_per_class)
    ]

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        earmark = [*EARMARK, "--home", args.home or scratch / "home"]
        pool = write_list(scratch / "pool.csv", [row for row in train if row not in seed], ["path"])
        run = [*earmark, "run", pool, "--labeled", write_list(scratch / "seed.csv", seed, ["path", "label"])]
        first = measure(*run, watch_memory=True)
        tagged = measure(*earmark, "tag", "--json", write_list(scratch / "test.csv", test, ["path"]))
        second = measure(*run)

    pairs = list(zip(test, map(json.loads, tagged.output.splitlines()), strict=True))
    best = sum(row["label"] == max(record["scores"], key=record["scores"].get) for row, record in pairs)
    first_tag = sum([row["label"]] == [tag["label"] for tag in record["tags"][:1]] for row, record in pairs)
    print(first.output)
    print(f"first run: {first.seconds:.0f} s, {first.peak_gb:.1f} GB at most")
    print(
        f"fold {args.test_fold}: best score right {best / len(test):.1%}, first tag right {first_tag / len(test):.1%}"
    )
    print(f"second run: {second.seconds:.1f} s: {second.output.splitlines()[0]}")


if __name__ == "__main__":
    main()
