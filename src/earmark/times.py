"""Seconds, samples, and the way from a trimmed recording back to the original."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from earmark.errors import UsageError

SAMPLE_RATE = 16_000  # Hz; all audio is mono at this rate once decoded


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def to_seconds(samples: int) -> float:
    return samples / SAMPLE_RATE


@dataclass(frozen=True, order=True)
class Span:
    start_s: float
    end_s: float

    @classmethod
    def of(cls, start_s: float | None, end_s: float | None) -> Span | None:
        """From times that a user gave."""
        if start_s is None and end_s is None:
            return None
        if start_s is None or end_s is None:
            raise UsageError("Give both a start and an end, or neither.")
        if not 0 <= start_s < end_s < float("inf"):
            raise UsageError(f"The end ({end_s:g}) must be after the start ({start_s:g}), from 0 on.")
        return cls(start_s, end_s)

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def overlap_s(self, other: Span) -> float:
        return max(0.0, min(self.end_s, other.end_s) - max(self.start_s, other.start_s))


@dataclass(frozen=True)
class Crop:
    """The part of a source to use, in seconds from its start. No end means to the end."""

    start_s: float = 0.0
    end_s: float | None = None

    @property
    def key(self) -> str:
        """The same text for crops that select the same samples."""
        return f"{to_samples(self.start_s)}-{'' if self.end_s is None else to_samples(self.end_s)}"

    @classmethod
    def of_key(cls, key: str) -> Crop:
        start, end = key.split("-")
        return cls(to_seconds(int(start)), to_seconds(int(end)) if end else None)

    def overlaps(self, other: Crop) -> bool:
        ends = [to_samples(crop.end_s) for crop in (self, other) if crop.end_s is not None]
        return all(to_samples(max(self.start_s, other.start_s)) < end for end in ends)


WHOLE = Crop()


@dataclass(frozen=True)
class Timeline:
    """Where each kept stretch of a trimmed recording lay in the original, as (first sample, end sample)."""

    kept: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, kept: Iterable[Sequence[int]]) -> Timeline:
        return cls(tuple((start, end) for start, end in kept))

    @property
    def kept_s(self) -> float:
        return to_seconds(sum(end - start for start, end in self.kept))

    @property
    def spans(self) -> list[Span]:
        return [Span(to_seconds(start), to_seconds(end)) for start, end in self.kept]

    def kept_before(self, sample: int) -> int:
        return sum(min(end, sample) - start for start, end in self.kept if start < sample)

    def locate(self, first: int, count: int) -> Iterator[tuple[int, int]]:
        """The stretches of the original that `count` trimmed samples, from `first` on, came from."""
        for start, end in self.kept:
            if count <= 0:
                return
            if first < end - start:
                taken = min(count, end - start - first)
                yield start + first, start + first + taken
                count -= taken
            first = max(0, first - (end - start))
