"""Finds five-second excerpts again after noise, a change of volume and re-encoding, and counts false matches."""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import av
import numpy as np
from measuring import data_folder
from soundscapes import load

from earmark import Earmark, Settings
from earmark.evaluation.splits import classes_of
from earmark.ingest.sources import read_labelled
from earmark.serving.moderation.blocking import LEAST_SCORE
from earmark.times import SAMPLE_RATE

EXCERPT = 5 * SAMPLE_RATE
SNR_DB = 15
CODECS = (("libopus", "webm"), ("aac", "m4a"), ("libmp3lame", "mp3"))
TOLERANCE_S = 0.25
# The folds that the thresholds were not chosen on. UrbanSound's clips, all under five seconds, only fill the archive.
QUERIED = {"esc10": {"3", "4", "5"}, "audioset": {"3", "4", "5"}, "urbansound": set()}


def degraded(samples: np.ndarray, folder: Path, number: int, rng: np.random.Generator) -> Path:
    noisy = samples + rng.normal(0, samples.std() * 10 ** (-SNR_DB / 20), len(samples))
    noisy *= rng.uniform(0.05, 0.9) / np.abs(noisy).max()
    codec, suffix = CODECS[number % len(CODECS)]
    with av.open(str(path := folder / f"query.{suffix}"), "w") as container:
        stream = container.add_stream(codec, rate=SAMPLE_RATE, layout="mono", bit_rate=32_000)
        frame = av.AudioFrame.from_ndarray(noisy.astype(np.float32)[None], format="flt", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    lists = {name: read_labelled(data_folder() / name / "clips.csv").items for name in QUERIED}
    by_source = {item.source: item for items in lists.values() for item in items}
    rng, counts, seconds = np.random.default_rng(0), defaultdict(Counter), []
    with tempfile.TemporaryDirectory() as folder:
        earmark = Earmark(Path(folder, "home"), settings=Settings(backbone="none"))  # matching uses no model
        earmark.run(list(by_source))
        for name, items in lists.items():
            for number, item in enumerate(item for item in items if item.fold in QUERIED[name]):
                samples = load(Path(item.source))
                # An excerpt of a five-second clip starts within its first quarter second, so no frames line up.
                start = int(rng.integers(max(SAMPLE_RATE // 4, len(samples) - EXCERPT)))
                if not (excerpt := samples[start : start + EXCERPT]).any():
                    counts[name].update(silent=1)
                    continue
                query, began = degraded(excerpt, Path(folder), number, rng), time.perf_counter()
                matches = earmark.matches(query)
                seconds.append(time.perf_counter() - began)
                errors = [abs(x.offset_s - start / SAMPLE_RATE) for x in matches if x.source == item.source]
                others = [by_source[x.source] for x in matches if x.source != item.source]
                others = [other for other in others if not (item.group and other.group == item.group)]
                same_class = any(set(classes_of(other)) & set(classes_of(item)) for other in others)
                is_found = min(errors, default=np.inf) <= TOLERANCE_S
                counts[name].update(queries=1, found=is_found, same_class=same_class, false=bool(others))
                sure = {x.source for x in matches if x.score >= LEAST_SCORE}
                counts[name].update(sure=item.source in sure, surely_false=any(x.source in sure for x in others))
                for other in others:
                    print(f"  {Path(item.source).name} also matched {Path(other.source).name}")
    for name, count in [*counts.items(), ("all", sum(counts.values(), Counter()))]:
        print(
            f"{name}: {count['found']} of {count['queries']} found ({count['found'] / count['queries']:.1%}); "
            f"{count['false']} with a false match, {count['same_class']} of them in the same class; "
            f"with the score that the block list needs, {count['sure']} found and {count['surely_false']} false; "
            f"{count['silent']} wholly silent excerpts left out"
        )
    print(f"{len(by_source):,} stored clips; a query takes {1000 * np.median(seconds):.0f} ms")


if __name__ == "__main__":
    main()
