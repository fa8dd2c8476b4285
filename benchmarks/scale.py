"""The memory of each process for a ten-hour file, and the time for ten times the files."""

import argparse
import shutil
import tempfile
from pathlib import Path

import av
import numpy as np
from measuring import EARMARK, measure

from earmark.demo import SOUNDS, generate, write_wav
from earmark.times import SAMPLE_RATE


def write_long(path: Path, hours: float, rng: np.random.Generator) -> Path:
    """One minute of generated sounds as AAC, whose packets are repeated."""
    minute = np.concatenate([generate(kind, 12, rng) for kind in SOUNDS]).clip(-1, 1).astype(np.float32)
    with av.open(path, "w") as container:
        stream = container.add_stream("aac", rate=SAMPLE_RATE, layout="mono", bit_rate=32_000)
        frame = av.AudioFrame.from_ndarray(minute[None], format="fltp", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        packets = list(map(bytes, stream.encode(frame)))
        for number in range(round(hours * 3600 * SAMPLE_RATE / 1024)):
            packet = av.Packet(packets[number % len(packets)])
            packet.stream, packet.time_base, packet.duration = stream, stream.codec_context.time_base, 1024
            packet.pts = packet.dts = number * 1024
            container.mux(packet)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a home with a trained model, which is copied")
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--files", type=int, default=500)
    args = parser.parse_args()
    rng = np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def nightly(source: Path, **options: bool) -> tuple[float, float]:
            """A night's stages, without the retraining that so much new audio would set off."""
            earmark = [*EARMARK, "--home", shutil.copytree(args.home, scratch / f"home-{source.stem}")]
            stages = [measure(*earmark, "ingest", source, **options), measure(*earmark, "index", **options)]
            return sum(stage.seconds for stage in stages), max(stage.largest_gb for stage in stages)

        long = write_long(scratch / "long.m4a", args.hours, rng)
        tagged = measure(*EARMARK, "--home", args.home, "tag", "--json", long, watch_memory=True)
        print(f"tag, {args.hours:g} hours: {tagged.seconds:.0f} s, {tagged.largest_gb:.2f} GB", flush=True)
        seconds, largest_gb = nightly(long, watch_memory=True)
        print(f"ingest and index: {seconds:.0f} s, {largest_gb:.2f} GB in the largest process", flush=True)

        times = []
        for count in (args.files, 10 * args.files):
            for number in range(count):
                write_wav(scratch / f"files{count}" / f"{number}.wav", generate(rng.choice(list(SOUNDS)), 2, rng))
            times.append(nightly(scratch / f"files{count}")[0])
            print(f"{count} files: {times[-1]:.0f} s, {times[-1] / times[0]:.1f} times as long", flush=True)


if __name__ == "__main__":
    main()
