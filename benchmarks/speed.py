"""Times `earmark tag` or a nightly `run` on a folder, in turns with the baselines of a peers script."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import EARMARK, Measured, in_turns, measure, pinned_copy


def night(home: Path, corpus: Path) -> Measured:
    """With a rule for each class, so that it fills the queue too."""
    with tempfile.TemporaryDirectory() as scratch:
        measured = measure(*pinned_copy(home, Path(scratch, "home")), "run", "--json", corpus)
    report = json.loads(measured.output)
    print({key: report[key] for key in ("ingested", "indexed", "fingerprinted", "tagged", "flagged", "seconds")})
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a home with a trained model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("peers", type=Path, help="a script that runs as `PEERS time CORPUS mobilenet|decode`")
    parser.add_argument("--night", action="store_true", help="time `run` in a copy of the home, in place of `tag`")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    peer = partial(measure, sys.executable, args.peers, "time", args.corpus)
    if args.night:
        others = {"run": partial(night, args.home, args.corpus)}
    else:
        tag = partial(measure, *EARMARK, "--home", args.home, "tag", "--json", args.corpus)
        others = {"decode": partial(peer, "decode"), "tag": tag}
    medians = in_turns(args.rounds, mobilenet=partial(peer, "mobilenet"), **others)
    for name, seconds in medians.items():
        print(f"{name:10} {seconds:5.1f} s  {medians['mobilenet'] / seconds:.2f} times as fast as mobilenet")


if __name__ == "__main__":
    main()
