"""Times `tag` and a nightly `run` on one clip, on many clips, on a ten-hour file and on a large video."""

import argparse
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

import av
import numpy as np
from measuring import EARMARK, in_turns, measure, pinned_copy

from earmark.demo import SOUNDS, generate, write_wav
from earmark.times import SAMPLE_RATE

SHAPES = ("one", "many", "long", "video")
AAC_FRAME = 1024  # samples
FRAME_RATE = 25
VIDEO_S = 600


def repeated(stream: av.stream.Stream, packets: list[bytes], duration: int, tick: Fraction) -> Iterator[av.Packet]:
    for pts, data in zip(count(step=duration), cycle(packets)):
        packet = av.Packet(data)
        packet.stream, packet.time_base, packet.duration, packet.is_keyframe = stream, tick, duration, True
        packet.pts = packet.dts = pts
        yield packet


def write_long(path: Path, seconds: float, with_picture: bool = False) -> Path:
    """A minute of generated sounds as AAC, and a picture of noise at about 35 Mbit/s, whose packets are repeated."""
    rng = np.random.default_rng(0)
    minute = np.concatenate([generate(kind, 12, rng) for kind in SOUNDS]).clip(-1, 1).astype(np.float32)
    with av.open(path, "w") as container:
        sound = container.add_stream("aac", rate=SAMPLE_RATE, layout="mono", bit_rate=32_000)
        frame = av.AudioFrame.from_ndarray(minute[None], format="fltp", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        pictures: Iterator[av.Packet] = iter(())
        if with_picture:
            video = container.add_stream("mjpeg", rate=FRAME_RATE, width=640, height=360, pix_fmt="yuvj420p")
            noise = av.VideoFrame.from_ndarray(rng.integers(0, 256, (360, 640, 3), np.uint8), format="rgb24")
            pictures = repeated(video, list(map(bytes, video.encode(noise))), 1, Fraction(1, FRAME_RATE))
        packets, shown = repeated(sound, list(map(bytes, sound.encode(frame))), AAC_FRAME, Fraction(1, SAMPLE_RATE)), 0
        for number, packet in enumerate(islice(packets, round(seconds * SAMPLE_RATE / AAC_FRAME))):
            due = number * AAC_FRAME * FRAME_RATE // SAMPLE_RATE
            container.mux([packet, *islice(pictures, due - shown)])
            shown = due
    return path


def write_clips(folder: Path, number: int) -> Path:
    rng = np.random.default_rng(number)
    sounds = [generate(kind, 4, rng) for kind in SOUNDS for _ in range(20)]
    for name in range(number):
        clip = sounds[name % len(sounds)][rng.integers(2 * SAMPLE_RATE) :][: 2 * SAMPLE_RATE]
        write_wav(folder / f"{name}.wav", clip * rng.uniform(0.5, 1))
    return folder


def from_cold(home: Path, clip: Path) -> None:
    commands = {"--help": ["--help"], "tag": ["--home", home, "tag", clip], "search": ["--home", home, "search", clip]}
    for name, seconds in in_turns(9, **{name: partial(measure, *EARMARK, *x) for name, x in commands.items()}).items():
        print(f"{name} from a cold process: {seconds:.2f} s", flush=True)


def tag_and_run(title: str, home: Path, source: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        earmark = pinned_copy(home, Path(scratch, "home"))
        for command in ("tag", "run"):
            done = measure(*earmark, command, "--json", source, watch_memory=True)
            print(f"{title}, {command}: {done.seconds:.1f} s, {done.largest_gb:.2f} GB in one process", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a home with a trained model, which is copied")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--files", type=int, default=20_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if "one" in args.shapes:
            from_cold(args.home, write_long(scratch / "short.m4a", 5))
        for number in (args.files // 10, args.files) if "many" in args.shapes else ():
            tag_and_run(f"{number:,} clips of 2 s", args.home, write_clips(scratch / str(number), number))
        if "long" in args.shapes:
            tag_and_run(f"{args.hours:g} hours", args.home, write_long(scratch / "long.m4a", 3600 * args.hours))
        for file in ("sound.mp4", "video.mp4", "video.mkv") if "video" in args.shapes else ():
            path = write_long(scratch / file, VIDEO_S, with_picture="video" in file)
            tag_and_run(f"ten minutes, {file} of {path.stat().st_size / 1e9:.3f} GB", args.home, path)
            path.unlink()


if __name__ == "__main__":
    main()
