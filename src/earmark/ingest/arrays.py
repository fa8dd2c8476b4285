"""Audio that is already in memory: NumPy arrays and pydub's `AudioSegment`."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from earmark.errors import UsageError
from earmark.ingest.limits import MAX_CHANNELS
from earmark.ingest.samples import Converter, Pcm, as_floats


@runtime_checkable
class AudioSegment(Protocol):
    """What Earmark needs of pydub's class, so that it need not import it."""

    channels: int
    frame_rate: int

    def get_array_of_samples(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class ArrayAudio:
    channels: NDArray  # (channel, time)
    rate: int
    partial = False

    @classmethod
    def of(cls, audio: NDArray | AudioSegment, rate: int | None) -> ArrayAudio:
        if isinstance(audio, AudioSegment):
            return cls(np.asarray(audio.get_array_of_samples()).reshape(-1, audio.channels).T, audio.frame_rate)
        if rate is None or not 1000 <= rate <= 768_000:
            raise UsageError(f"An array needs its rate in Hz, as in sample_rate=16000; got {rate}.")
        if audio.dtype.kind != "f" and audio.dtype not in (np.uint8, np.int16, np.int32):
            raise UsageError(f"Samples are floats from -1 to 1, or int16, int32 or uint8 PCM; got {audio.dtype}.")
        if audio.ndim not in (1, 2) or (audio.ndim == 2 and min(audio.shape) > MAX_CHANNELS):
            raise UsageError(f"An array is (time,), (channel, time) or (time, channel); got the shape {audio.shape}.")
        channels = np.atleast_2d(audio)
        return cls(channels.T if len(channels) > channels.shape[1] else channels, int(rate))

    @property
    def has_audio(self) -> bool:
        return self.channels.size > 0

    @property
    def digest(self) -> str:
        digest = hashlib.sha256(f"{self.rate} {self.channels.shape} {self.channels.dtype}".encode())
        digest.update(np.ascontiguousarray(self.channels).data)
        return digest.hexdigest()

    def blocks(self) -> Iterator[Pcm]:
        if not self.has_audio:
            return
        converter = Converter(self.rate)
        for start in range(0, self.channels.shape[1], 10 * self.rate):
            yield from converter.convert(as_floats(self.channels[:, start : start + 10 * self.rate]))
        yield from converter.flush()
