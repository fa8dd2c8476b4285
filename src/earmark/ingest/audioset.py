"""AudioSet's segments, and the names under which people keep them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import InputError
from earmark.times import Crop

YOUTUBE_ID = re.compile(r"[A-Za-z0-9_-]{11}")
CLIP_SLACK_S = 1.0  # by which codecs and cutting tools overshoot a segment's length

_WATCH = "https://www.youtube.com/watch?v="
_TIMES = r"(?:[_-](\d+(?:\.\d+)?)(?:[_-]\d+(?:\.\d+)?)?)?"
_FILE_NAMES = [  # an id may itself begin with "Y", so a name can have two readings
    re.compile(f"({YOUTUBE_ID.pattern}){_TIMES}"),
    re.compile(f"Y({YOUTUBE_ID.pattern}){_TIMES}"),
    re.compile(rf".* \[({YOUTUBE_ID.pattern})\]{_TIMES}"),  # yt-dlp's
]


@dataclass(frozen=True, slots=True)
class Copy:
    """A local file of a video. If its name has no start, it may hold the whole video or only the segment."""

    path: str
    start: float | None  # seconds or milliseconds

    def starts_with(self, crop: Crop) -> bool:
        return self.start in (crop.start_s, int(crop.start_s), round(1000 * crop.start_s))


def video_url(video: str) -> str:
    return _WATCH + video


def video_at(url: str) -> str:
    return url.removeprefix(_WATCH)


def segment_id(video: str, crop: Crop) -> str:
    return f"{video}_{crop.start_s:.10g}"


def video_named(stem: str) -> str | None:
    """The video that a clip with a name such as "Y0bjUq9XMMmQ_30.000_40.000" was cut from."""
    return match[1] if (match := _FILE_NAMES[1].fullmatch(stem)) and match[2] else None


def copies_named(stem: str, path: str) -> Iterator[tuple[str, Copy]]:
    for pattern in _FILE_NAMES:
        if match := pattern.fullmatch(stem):
            yield match[1], Copy(path, float(match[2]) if match[2] else None)


def is_longer(path: str, crop: Crop) -> bool:
    """Whether a file holds more than the segment. One that cannot be read fails later, when it is ingested."""
    import av

    from earmark.ingest.containers import open_container

    most_s = (crop.end_s or 0) - crop.start_s + CLIP_SLACK_S
    try:
        with open_container(Path(path), path) as container:
            if container.duration:
                return container.duration / av.time_base > most_s
            return any(each.pts and each.time_base and each.pts * each.time_base > most_s for each in container.demux())
    except InputError, av.FFmpegError, OSError, ValueError:
        return False
