"""Streams the sound of a media file through PyAV, at the times that a player shows."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from earmark.errors import InputError
from earmark.ingest.samples import Converter, Pcm, as_floats, mix
from earmark.times import SAMPLE_RATE, WHOLE, Crop, to_samples

# Real media only: a playlist or concat script under a media file's name would make FFmpeg open other files and URLs.
FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,dv,eac3,flac,flv,h264,hevc,ivf,loas,m4v,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mpegvideo,mxf,nistsphere,nut,ogg,rm,truehd,tta,voc,w64,wav,wtv,wv"
)
EXACT_SEEK = {"aiff", "caf", "flac", "matroska", "mov", "w64", "wav"}  # others are decoded up to a crop's start
EXACT_LENGTH = {"flac", "matroska", "mov"}  # others often declare a wrong length

MAX_DURATION_S = 100 * 3600
BLOCK_S = 10  # decoded frames are converted this much at a time, as the cost is in the number of calls
JITTER_S = 0.1  # timestamps that are off by less are taken as continuous
RESTART_S = 2.0  # timestamps that go back by more have started again, as in joined streams
PREROLL_S = 1.0  # decoded before a crop, so that the codec has settled


class Decoder:
    """A file's audio tracks, mixed. `has_audio` and `partial` are known once `blocks` has ended."""

    def __init__(self, path: Path, crop: Crop = WHOLE) -> None:
        self.path = path
        self.crop = crop
        self.has_audio = False
        self.partial = False
        self._fault = "its audio is cut off before the first sample"

    def blocks(self) -> Iterator[Pcm]:
        """The crop's samples, with gaps in the timestamps filled by silence."""
        try:
            yield from self._blocks()
        except (av.FFmpegError, ValueError, ArithmeticError) as error:
            raise InputError("undecodable", f"{self.path} is damaged: {error}.") from error
        except OSError as error:
            raise InputError("unreadable", f"{self.path} cannot be read: {error.strerror}.") from error

    def _blocks(self) -> Iterator[Pcm]:
        with ExitStack() as stack:
            first = stack.enter_context(self._open())
            numbers = [number for number, stream in enumerate(first.streams.audio) if stream.codec_context]
            if first.streams.audio and not numbers:
                raise InputError("undecodable", f"{self.path}: there is no decoder for its audio codec.")
            if len(first.streams) == len(numbers) == 1 and not first.streams.audio[0].codec_context.sample_rate:
                raise InputError("undecodable", f"{self.path} is not audio or video, or is damaged (it has no rate).")
            containers = [first, *(stack.enter_context(self._open()) for _ in numbers[1:])]
            tracks = [self._track(container, number) for container, number in zip(containers, numbers, strict=False)]
            empty = True
            for block in mix(tracks):
                empty = False
                yield block
        if self.partial and not self.has_audio:
            raise InputError("undecodable", f"{self.path} is damaged: {self._fault}.")
        if empty and self.crop.start_s and numbers:
            raise InputError("bad_crop", f"{self.path} ends before the crop's start ({self.crop.start_s:g} s).")

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        with self.path.open("rb") as file:
            if not file.peek(1):
                raise InputError("undecodable", f"{self.path} is empty (0 bytes).")
            options = {"protocol_whitelist": "none", "format_whitelist": FORMATS}
            try:
                container = av.open(file, "r", container_options=options)
            except (av.FFmpegError, OSError) as error:
                message = f"{self.path} is not audio or video, or is damaged ({error.strerror})."
                raise InputError("undecodable", message) from error
            with container:
                yield container

    def _track(self, container: InputContainer, number: int) -> Iterator[Pcm]:
        stream = container.streams.audio[number]
        for other in container.streams:
            if other.index != stream.index:
                other.discard = av.stream.Discard.all
        stream.codec_context.thread_count = 1
        kind = container.format.name.split(",")[0]
        origin_s = max(0, container.start_time or 0) / av.time_base
        if kind in EXACT_SEEK and self.crop.start_s > BLOCK_S and stream.time_base:
            with suppress(av.FFmpegError):  # then it is decoded from the start
                container.seek(int((origin_s + self.crop.start_s - PREROLL_S) / stream.time_base), stream=stream)

        done = to_samples(self.crop.start_s)
        stop = to_samples(MAX_DURATION_S + 1 if self.crop.end_s is None else self.crop.end_s)
        position = 0
        for piece in self._pieces(container, stream, origin_s):
            if isinstance(piece, float):
                position = to_samples(piece)
                continue
            self.has_audio = True
            if position + len(piece) > to_samples(MAX_DURATION_S) and stop > to_samples(MAX_DURATION_S):
                message = f"{self.path} runs past the limit of {MAX_DURATION_S // 3600} hours. Split or crop it."
                raise InputError("too_large", message)
            for start in range(done, min(position, stop), BLOCK_S * SAMPLE_RATE):
                yield np.zeros(min(BLOCK_S * SAMPLE_RATE, min(position, stop) - start), np.int16)
            if len(wanted := piece[max(0, done - position) : max(0, stop - position)]):
                yield wanted
            position += len(piece)
            done = max(done, position)
            if done >= stop:
                return
        declared_s = _declared_end_s(container, stream) - origin_s if kind in EXACT_LENGTH else 0
        if declared_s > max(self.crop.start_s, position / SAMPLE_RATE + 0.5):
            self.partial = True

    def _pieces(self, container: InputContainer, stream: av.AudioStream, origin_s: float) -> Iterator[Pcm | float]:
        """Consecutive samples; a float says that those after it begin at that many seconds."""
        tick_s = float(stream.time_base or 0)
        collector = _Collector()
        due_s: float | None = None
        last_pts = -math.inf
        for frame in self._frames(container, stream):
            pts = frame.pts
            if due_s is None:
                due_s = 0.0 if pts is None else max(0.0, pts * tick_s - origin_s)
                yield due_s
            elif pts is not None and abs(late_s := pts * tick_s - origin_s - due_s) > JITTER_S:
                if late_s > 0:
                    yield from collector.flush()
                    due_s += late_s
                    yield due_s
                elif late_s < -RESTART_S or pts <= last_pts:
                    origin_s += late_s
                else:  # the samples have run ahead of the clock, and a player drops some too
                    last_pts = pts
                    continue
            if pts is not None:
                last_pts = pts
            due_s += frame.samples / frame.sample_rate
            frame.pts = None
            try:
                collector.fifo.write(frame)
            except ValueError:  # the rate, layout or format changed
                yield from collector.flush()
                collector.fifo.write(frame)
            if due_s > collector.until_s:
                collector.until_s = due_s + BLOCK_S
                yield from collector.drain()
        yield from collector.flush()

    def _frames(self, container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
        decode = stream.codec_context.decode
        try:
            for packet in container.demux(stream):
                try:
                    yield from decode(packet)
                except av.FFmpegError as error:
                    self.partial, self._fault = True, str(error.strerror)
        except av.FFmpegError as error:
            self.partial, self._fault = True, str(error.strerror)


class _Collector:
    """Gathers frames of one format, to convert them together."""

    def __init__(self) -> None:
        self.fifo = av.AudioFifo()
        self.until_s: float = BLOCK_S
        self._converter: Converter | None = None

    def drain(self) -> Iterator[Pcm]:
        if (frame := self.fifo.read()) is None:
            return
        samples = frame.to_ndarray()
        self._converter = self._converter or Converter(frame.sample_rate)
        channels = samples if frame.format.is_planar else samples.reshape(frame.samples, -1).T
        yield from self._converter.convert(as_floats(channels))

    def flush(self) -> Iterator[Pcm]:
        yield from self.drain()
        if self._converter:
            yield from self._converter.flush()
        self.fifo, self._converter = av.AudioFifo(), None


def _declared_end_s(container: InputContainer, stream: av.AudioStream) -> float:
    """Where the header says that this track ends, or 0 if it does not say."""
    is_guessed = container.format.name.startswith("matroska")  # from the longest track
    if stream.duration and stream.time_base and not is_guessed:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except (KeyError, ValueError):
        return 0.0
    return 3600 * hours + 60 * minutes + seconds
