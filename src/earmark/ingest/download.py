"""Fetches a URL's audio with yt-dlp."""

import io
import logging
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies

from yt_dlp.utils._utils import _UnsafeExtensionError

from earmark.errors import InputError
from earmark.ingest.cookies import read_cookies
from earmark.ingest.download_errors import explain
from earmark.ingest.guard import SILENCE_S, Guard
from earmark.ingest.sites import VIDEO_SITES, site_of
from earmark.ingest.transport import GuardedDownloader
from earmark.settings import Settings
from earmark.settings.download import DownloadSettings

RETRIES = 2  # of a broken transfer, which goes on where it stopped
RETRY_PAUSE_S = 0.5

# yt-dlp fetches these itself. Other protocols go to outside programs, whose requests cannot be checked.
_NATIVE = "[protocol~='^(https?|m3u8_native|http_dash_segments)$']"
_LOG = logging.Logger(__name__)  # outside the tree of loggers, as yt-dlp's lines may hold secrets
_LOG.addHandler(logging.NullHandler())


def download(url: str, folder: Path, settings: Settings) -> Path:
    """The whole audio of `url`, as a file in `folder`. Crops are cut after decoding, which alone is exact."""
    site = site_of(url, settings.allowed_hosts)
    guard = Guard(url, settings)
    with GuardedDownloader(_options(folder, settings.download, guard), guard) as downloader:
        downloader.proxies["no"] = getproxies().get("no", "")  # NO_PROXY also holds for download.proxy
        try:
            return _fetch(downloader, url)
        except InputError:
            raise
        except Exception as error:  # an extractor may raise anything at a page that it does not expect
            guard.wait_s()
            raise guard.refusal or explain(error, url, site in VIDEO_SITES, _secrets(downloader)) from None


def _fetch(downloader: GuardedDownloader, url: str) -> Path:
    info = downloader.extract_info(url, download=False)
    if "entries" in info or info.get("is_live"):
        raise InputError("unsupported", f"{url} is a playlist or a live stream. List finished videos singly.")
    for offered in info.get("formats", ()):
        if offered.get("ext") not in _UnsafeExtensionError.ALLOWED_EXTENSIONS:
            offered["ext"] = "unknown_video"  # or yt-dlp will not save the audio that "get.php" sends
    return Path(downloader.process_ie_result(info)["requested_downloads"][0]["filepath"])


def _options(folder: Path, settings: DownloadSettings, guard: Guard) -> dict[str, Any]:
    def check_size(progress: dict[str, Any]) -> None:
        guard.check_size(max(progress.get("downloaded_bytes") or 0, progress.get("total_bytes") or 0))

    return {
        "format": f"bestaudio{_NATIVE}/best{_NATIVE}",
        "format_sort": ["lang", "res:360"],  # where sound comes only with a picture, a small one
        "paths": {"home": str(folder)},
        "outtmpl": "download.%(ext)s",
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "playlistend": 1,
        "fixup": "never",
        "ffmpeg_location": str(folder / "none"),  # or some HLS streams are handed to FFmpeg, which no guard sees
        "geo_bypass": False,
        "cachedir": False,
        "noprogress": True,
        "color": "no_color",
        "logger": _LOG,
        "progress_hooks": [check_size],
        "socket_timeout": SILENCE_S,
        "retries": RETRIES,
        "fragment_retries": RETRIES,
        "extractor_retries": RETRIES,
        "retry_sleep_functions": dict.fromkeys(("http", "fragment", "extractor"), lambda n: RETRY_PAUSE_S * 2**n),
        "skip_unavailable_fragments": False,
        "cookiefile": io.StringIO(read_cookies(settings.cookies)) if settings.cookies else None,
        "proxy": settings.proxy and settings.proxy.get_secret_value(),
    }


def _secrets(downloader: GuardedDownloader) -> list[str]:
    """What a server's or proxy's answer might repeat."""
    passwords = [found[1] for proxy in downloader.proxies.values() if (found := re.search(r":([^:]*)@", proxy))]
    return [*passwords, *map(unquote, passwords), *(cookie.value or "" for cookie in downloader.cookiejar)]
