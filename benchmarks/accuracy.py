"""Runs accuracy protocols with the default settings, and prints each fold's figures and those of all."""

import argparse
import tempfile

from measuring import data_folder

from earmark import Earmark

PROTOCOLS = {
    "esc10": ("esc10", {}),
    "esc10-few": ("esc10", {"labels_per_class": 3}),
    "urban": ("urbansound", {"test_folds": [1, 2]}),
    "urban-few": ("urbansound", {"test_folds": [1, 2], "labels_per_class": 10, "draws": 2}),
    "audioset": ("audioset", {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="+", choices=PROTOCOLS)
    parser.add_argument("--no-baselines", action="store_true", help="do not also train on the labels alone")
    args = parser.parse_args()
    for name in args.protocols:
        folder, options = PROTOCOLS[name]
        with tempfile.TemporaryDirectory() as home:
            result = Earmark(home).evaluate(
                data_folder() / folder / "clips.csv", baselines=not args.no_baselines, **options
            )
        for part in [*result.folds, result]:
            where = f"fold {part.fold} ({part.train_s:.0f} s)" if part is not result else "all"
            alone = f", labels alone {part.labels_only.accuracy:.1%}" if part.labels_only else ""
            tags = f"tags' precision {part.precision:.1%} and recall {part.recall:.1%}"
            print(f"{name} {where}: accuracy {part.accuracy:.1%}{alone}, mAP {part.map:.1%}, {tags}", flush=True)
        others = {"teacher": result.teacher, "linear probe": result.linear_probe}
        if result.labels_only:
            others[f"{result.labels_only.method} on the labels alone"] = result.labels_only
        for model, other in others.items():
            print(f"{name} {model}: accuracy {other.accuracy:.1%}, mAP {other.map:.1%}", flush=True)


if __name__ == "__main__":
    main()
