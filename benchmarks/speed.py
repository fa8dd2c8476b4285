"""Times `earmark tag` on a folder beside the baselines of a peers script, each as a whole process, in turns."""

import argparse
import statistics
import sys
from pathlib import Path

from measuring import EARMARK, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a home with a trained model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("peers", type=Path, help="a script that runs as `PEERS time CORPUS mobilenet|decode`")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    commands = {peer: [sys.executable, args.peers, "time", args.corpus, peer] for peer in ("mobilenet", "decode")}
    commands["tag"] = [*EARMARK, "--home", args.home, "tag", "--json", args.corpus]
    rounds = [{name: measure(*command).seconds for name, command in commands.items()} for _ in range(args.rounds)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in commands}
    for name, seconds in medians.items():
        print(f"{name:10} {seconds:5.1f} s  {medians['mobilenet'] / seconds:.2f} times as fast as mobilenet")


if __name__ == "__main__":
    main()
