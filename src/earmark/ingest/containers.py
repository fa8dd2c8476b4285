"""Opens a media file for FFmpeg, and reads what its header says."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from earmark.errors import InputError
from earmark.ingest.watchdog import WATCHDOG

# Real media only: a playlist or concat script under a media file's name would make FFmpeg open other files and URLs.
FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,dv,eac3,flac,flv,h264,hevc,ivf,loas,m4v,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mpegvideo,mxf,nistsphere,nut,ogg,rm,truehd,tta,voc,w64,wav,wtv,wv"
)
EXACT_LENGTH = {"flac", "matroska", "mov"}  # others often declare a wrong length
WAV_PLACEHOLDER_BYTES = 10**9  # a writer that cannot know the length states 0, or a size near 1, 2 or 4 GiB
WAV_CHUNKS = 64  # the most that are passed on the way to the samples
DTS_MARKS = (b"\x7f\xfe\x80\x01", b"\xfe\x7f\x01\x80", b"\x1f\xff\xe8\x00", b"\xff\x1f\x00\xe8")
PROBED_BYTES = 2**19  # as far as FFmpeg looks for DTS in a stereo WAV
PASSES = 4  # a demuxer that reads a file more often than this is going in circles


class _MediaFile(io.BufferedReader):
    """Reports reading as progress, and keeps a read error, which FFmpeg would take for damage."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(str(path)))
        self.error: OSError | None = None
        self._useful_bytes = PASSES * path.stat().st_size

    def read(self, size: int | None = -1, /) -> bytes:
        try:
            data = super().read(size)
        except OSError as error:
            self.error = error
            return b""
        self._useful_bytes -= len(data)
        if data and self._useful_bytes > 0:
            WATCHDOG.progress()
        return data


@contextmanager
def open_container(path: Path, name: str) -> Iterator[InputContainer]:
    """Messages call the file `name`. A read that failed is raised as OSError when the block ends."""
    with _MediaFile(path) as file:
        if not file.peek(1):
            raise InputError("undecodable", f"{name} is empty (0 bytes).")
        options = {"protocol_whitelist": "none", "format_whitelist": FORMATS}
        if _is_plain_wav(file):
            options["max_probe_packets"] = "1"
        try:
            container = av.open(file, "r", container_options=options)
        except (av.FFmpegError, OSError) as error:
            damaged = InputError("undecodable", f"{name} is not audio or video, or is damaged ({error.strerror}).")
            raise file.error or damaged from error
        with container:
            yield container
        if file.error:
            raise file.error


def _is_plain_wav(file: _MediaFile) -> bool:
    """FFmpeg tries all its probers on a WAV's samples, lest they be DTS. That costs a clip more than tagging it."""
    if file.peek(12)[8:12] != b"WAVE":
        return False
    head = file.read(PROBED_BYTES)
    file.seek(0)
    return not any(mark in head for mark in DTS_MARKS)


def kind_of(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def origin_s_of(container: InputContainer) -> float:
    """The timestamp that a player shows as 0."""
    return max(0, container.start_time or 0) / av.time_base


def declared_end_s(path: Path, container: InputContainer, stream: av.AudioStream) -> float:
    """Where a header that can be trusted says that this track ends; otherwise 0."""
    kind = kind_of(container)
    if kind == "wav":
        return _cut_off_wav_s(path)
    if kind not in EXACT_LENGTH:
        return 0.0
    if stream.duration and stream.time_base and kind != "matroska":  # there it is guessed from the longest track
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except KeyError, ValueError:
        return 0.0
    return 3600 * hours + 60 * minutes + seconds


def _cut_off_wav_s(path: Path) -> float:
    """The intended length of a WAV that is shorter than both of its header's sizes say; otherwise 0."""
    with path.open("rb") as file:
        magic, riff_bytes = struct.unpack("<4sI4x", file.read(12))
        bytes_per_s = 0
        for _ in range(WAV_CHUNKS if magic == b"RIFF" else 0):
            if len(head := file.read(8)) < 8:
                break
            tag, size = struct.unpack("<4sI", head)
            end = file.tell() + size
            if tag == b"fmt ":
                bytes_per_s = int.from_bytes(file.read(12)[8:], "little")
            elif tag == b"data":
                is_cut_off = path.stat().st_size < end <= riff_bytes + 8 < WAV_PLACEHOLDER_BYTES
                return size / bytes_per_s if is_cut_off and bytes_per_s else 0.0
            file.seek(end + size % 2)
    return 0.0
