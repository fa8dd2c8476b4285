"""The most that one input may hold. docs/sources.md states these."""

from earmark.errors import InputError

MAX_DURATION_S = 100 * 3600  # of the crop, if there is one
MAX_FILE_BYTES = 10**12
MAX_CHANNELS = 64  # in a track
MAX_TRACKS = 64


def too_long(name: str, longest_s: float) -> InputError:
    limit = f"{longest_s / 3600:g} hours" if longest_s > 3600 else f"{longest_s:g} seconds"
    return InputError("too_large", f"{name} runs past the limit of {limit}. Split or crop it.")


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        message = f"{name} has {size / 1e9:,.0f} GB, and the limit is {MAX_FILE_BYTES / 1e9:,.0f}. Extract its audio."
        raise InputError("too_large", message)


def check_tracks(name: str, channels: list[int]) -> None:
    """`channels` has a count for each audio track."""
    if len(channels) > MAX_TRACKS:
        message = f"{name} has {len(channels)} audio tracks, and the limit is {MAX_TRACKS}. Mix them down."
        raise InputError("too_large", message)
    if (most := max(channels, default=0)) > MAX_CHANNELS:
        raise InputError("too_large", f"{name} has {most} channels, and the limit is {MAX_CHANNELS}. Mix them down.")
