"""Streams the sound of a media file through PyAV, at the times that a player shows."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from earmark.errors import InputError
from earmark.ingest.containers import declared_end_s, kind_of, open_container, origin_s_of
from earmark.ingest.limits import MAX_DURATION_S, check_tracks, too_long
from earmark.ingest.samples import Converter, Pcm, as_floats, mix
from earmark.ingest.watchdog import WATCHDOG
from earmark.times import SAMPLE_RATE, WHOLE, Crop, to_samples

EXACT_SEEK = {"aiff", "caf", "flac", "matroska", "mov", "w64", "wav"}  # others are decoded up to a crop's start

BLOCK_S = 10  # decoded frames are converted this much at a time, as the cost is in the number of calls
JITTER_S = 0.1  # timestamps that are off by less are taken as continuous
RESTART_S = 2.0  # timestamps that go back by more have started again, as in joined streams
PREROLL_S = 1.0  # decoded before a crop, so that the codec has settled
LEAD_S = 0.05  # resampled before a crop, likewise


class Decoder:
    """A file's audio tracks, mixed. `has_audio` and `partial` are known once `blocks` has ended."""

    def __init__(self, path: Path, crop: Crop = WHOLE, name: str | None = None, longest_s: float | None = None) -> None:
        self.path = path
        self.crop = crop
        self.name = name or str(path)  # for messages
        self.has_audio = False
        self.partial = False
        self._fault = "its audio is cut off before the first sample"
        self._longest_s = longest_s or MAX_DURATION_S
        self._limit_s = crop.start_s + self._longest_s
        self._may_overrun = crop.end_s is None or crop.end_s > self._limit_s

    def blocks(self) -> Iterator[Pcm]:
        """The crop's samples, with gaps in the timestamps filled by silence."""
        with self._as_input_errors():
            yield from self._blocks()

    def check(self) -> None:
        """Raises what `blocks` would before it decodes anything."""
        with self._as_input_errors(), open_container(self.path, self.name) as container:
            self._checked_tracks(container)

    @contextmanager
    def _as_input_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, ValueError, ArithmeticError) as error:
            raise InputError("undecodable", f"{self.name} is damaged: {getattr(error, 'strerror', error)}.") from error
        except OSError as error:
            raise InputError("unreadable", f"{self.name} cannot be read: {error.strerror}.") from error

    def _blocks(self) -> Iterator[Pcm]:
        with ExitStack() as stack:
            first = stack.enter_context(open_container(self.path, self.name))
            numbers = self._checked_tracks(first)
            containers = [first, *(stack.enter_context(open_container(self.path, self.name)) for _ in numbers[1:])]
            tracks = [self._track(container, number) for container, number in zip(containers, numbers, strict=False)]
            empty = True
            for block in mix(tracks):
                empty = False
                yield block
        if self.partial and not self.has_audio:
            raise InputError("undecodable", f"{self.name} is damaged: {self._fault}.")
        if empty and self.crop.start_s and numbers:
            raise InputError("bad_crop", f"{self.name} ends before the crop's start ({self.crop.start_s:g} s).")

    def _checked_tracks(self, container: InputContainer) -> list[int]:
        """The numbers of the audio tracks that have a decoder."""
        streams = container.streams.audio
        numbers = [number for number, stream in enumerate(streams) if stream.codec_context]
        if streams and not numbers:
            raise InputError("undecodable", f"{self.name}: there is no decoder for its audio codec.")
        if len(container.streams) == len(numbers) == 1 and not streams[0].codec_context.sample_rate:
            raise InputError("undecodable", f"{self.name} is not audio or video, or is damaged (it has no rate).")
        check_tracks(self.name, [streams[number].codec_context.layout.nb_channels for number in numbers])
        claims_more = (container.duration or 0) / av.time_base > self._limit_s
        if numbers and claims_more and self._may_overrun and self._has_audio_past_the_limit(numbers[0]):
            raise too_long(self.name, self._longest_s)
        return numbers

    def _has_audio_past_the_limit(self, number: int) -> bool:
        """Looks there, without decoding, as any header may be wrong."""
        with open_container(self.path, self.name) as container, suppress(av.FFmpegError):
            stream = container.streams.audio[number]
            if stream.time_base:
                limit = int((origin_s_of(container) + self._limit_s) / stream.time_base)
                container.seek(limit, stream=stream)
                return any(packet.size and (packet.pts or 0) > limit for packet in container.demux(stream))
        return False

    def _track(self, container: InputContainer, number: int) -> Iterator[Pcm]:
        stream = container.streams.audio[number]
        for other in container.streams:
            if other.index != stream.index:
                other.discard = av.stream.Discard.all
        stream.codec_context.thread_count = 1
        origin_s = origin_s_of(container)
        if kind_of(container) in EXACT_SEEK and self.crop.start_s > BLOCK_S and stream.time_base:
            with suppress(av.FFmpegError):  # then it is decoded from the start
                container.seek(int((origin_s + self.crop.start_s - PREROLL_S) / stream.time_base), stream=stream)

        done = to_samples(self.crop.start_s)
        stop = to_samples(self._limit_s + 1 if self.crop.end_s is None else self.crop.end_s)
        position = 0
        for piece in self._pieces(container, stream, origin_s):
            WATCHDOG.progress()
            if isinstance(piece, float):
                position = to_samples(piece)
                continue
            self.has_audio = True
            if self._may_overrun and position + len(piece) > to_samples(self._limit_s):
                raise too_long(self.name, self._longest_s)
            for start in range(done, min(position, stop), BLOCK_S * SAMPLE_RATE):
                yield np.zeros(min(BLOCK_S * SAMPLE_RATE, min(position, stop) - start), np.int16)
            if len(wanted := piece[max(0, done - position) : max(0, stop - position)]):
                yield wanted
            position += len(piece)
            done = max(done, position)
            if done >= stop:
                return
        declared_s = declared_end_s(self.path, container, stream) - origin_s
        if declared_s > max(self.crop.start_s, position / SAMPLE_RATE + 0.5):
            self.partial = True

    def _pieces(self, container: InputContainer, stream: av.AudioStream, origin_s: float) -> Iterator[Pcm | float]:
        """Consecutive samples; a float says that those after it begin at that many seconds."""
        tick_s = float(stream.time_base or 0)
        collector = _Collector()
        due_s: float | None = None
        last_pts = -math.inf
        # The clock is set just before a crop, so that small jumps in earlier timestamps do not add up.
        wanted_s = self.crop.start_s - LEAD_S if kind_of(container) in EXACT_SEEK else -math.inf
        for frame in self._frames(container, stream):
            pts = frame.pts
            if due_s is None:
                due_s = 0.0 if pts is None else max(0.0, pts * tick_s - origin_s)
                if pts is not None and due_s + frame.samples / frame.sample_rate < wanted_s:
                    self.has_audio, due_s = True, None
                    continue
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
