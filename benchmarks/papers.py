"""The papers' comparisons on ESC-10: python benchmarks/papers.py tdnn|tcdcn [--folds 3 4] [--report FILE]"""

import argparse
import tempfile

from measuring import data_folder

from earmark import Earmark

# A quarter of the x-vector's width, and fewer epochs at a higher rate, so that two cores can train them all.
SMALL = "tdnn-paper width=128 epochs=40 learning_rate=0.01"
CHANGES = ["speed=true", "epochs=120", "features=spectrogram", "features=mfcc", "features=cochleagram", "reverb=true"]
CHANGES += ["width=256", "difference_maps=true", "batch_norm=true dropout=0.5", "context_layers=2", "context_layers=4"]
RECIPES = {
    "tdnn": [*(f"{SMALL} {change}" for change in CHANGES), SMALL, "frozen-linear"],
    "tcdcn": ["tcdcn-paper", "cnn-lstm", "crnn", "cnn", "cnn-xgboost", "cnn-ctc", "xgboost", "mfcc-svm"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=RECIPES)
    parser.add_argument("--folds", nargs="+", default=["3", "4"])
    parser.add_argument("--report")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        clips = data_folder() / "esc10" / "clips.csv"
        found = Earmark(home).compare(
            clips, RECIPES[arguments.paper], test_folds=arguments.folds, report=arguments.report
        )
    print(*found[0].notes, sep="\n")
    for each in found:
        folds = ", ".join(f"{100 * fold.accuracy:.1f}" for fold in each.folds)
        figures = f"{100 * each.accuracy:.1f} | {folds} | {100 * each.f1:.1f} | {each.map_at_3:.2f}"
        print(f"| `{each.recipe}` | {figures} | {each.parameters:,} | {each.train_s:.0f} | {each.tag_s_per_hour:.1f} |")
