"""Fetches a URL's audio with yt-dlp, which may reach only the video sites and the hosts that the settings allow."""

import ipaddress
import logging
import socket
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from yt_dlp import YoutubeDL
from yt_dlp.networking._urllib import UrllibRH
from yt_dlp.utils import YoutubeDLError, remove_terminal_sequences

from earmark.errors import InputError
from earmark.settings import Settings

VIDEO_SITES = ("dailymotion.com", "soundcloud.com", "tiktok.com", "twitch.tv", "vimeo.com", "youtu.be", "youtube.com")

# yt-dlp fetches these itself. Other protocols go to outside programs, whose requests cannot be checked.
_NATIVE = "[protocol~='^(https?|m3u8_native|http_dash_segments)$']"
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())


def download(url: str, folder: Path, settings: Settings) -> Path:
    """The whole audio of `url`, as a file in `folder`. Crops are cut after decoding, which alone is exact."""
    guard = _Guard(settings.allowed_hosts)
    guard.check_listed(url)
    options = {
        "format": f"bestaudio{_NATIVE}/best{_NATIVE}",
        "paths": {"home": str(folder)},
        "outtmpl": "download.%(ext)s",
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "playlistend": 1,
        "fixup": "never",
        "cachedir": False,
        "noprogress": True,
        "logger": _LOG,
        "socket_timeout": 30,
        "retries": 2,
        "skip_unavailable_fragments": False,
    }
    try:
        with _GuardedDownloader(options, guard) as downloader:
            info = downloader.extract_info(url, download=False)
            if "entries" in info or info.get("is_live"):
                raise InputError("unsupported", f"{url} is a playlist or a live stream. List finished videos singly.")
            return Path(downloader.process_ie_result(info)["requested_downloads"][0]["filepath"])
    except YoutubeDLError as error:
        reason = remove_terminal_sequences(str(error)).removeprefix("ERROR: ")
        raise guard.refusal or InputError("network", f"{url} could not be downloaded: {reason}") from error


class _Guard(urllib.request.BaseHandler):
    """Sees each request before it is sent, redirects included."""

    handler_order = 0

    def __init__(self, allowed_hosts: tuple[str, ...]) -> None:
        self._allowed = allowed_hosts
        self.refusal: InputError | None = None

    def check_listed(self, url: str) -> None:
        host = self._host(url)
        if host not in self._allowed and not any(f".{host}".endswith(f".{site}") for site in VIDEO_SITES):
            raise self._refuse(f'{host} is not a known video site. Add "{host}" to allowed_hosts in earmark.toml.')

    def default_open(self, request: urllib.request.Request) -> None:
        """A site may lead on to any public host, as its media lie elsewhere."""
        if (host := self._host(request.full_url)) in self._allowed:
            return
        if not all(ipaddress.ip_address(address[4][0]).is_global for address in socket.getaddrinfo(host, None)):
            raise self._refuse(f"The download led to the private address {host}, which is not in allowed_hosts.")

    def _host(self, url: str) -> str:
        try:
            parts = urlsplit(url)
        except ValueError as error:
            raise self._refuse(f"{url} is not a valid URL ({error}).") from error
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise self._refuse(f"{url} is not an http or https URL.")
        return parts.hostname

    def _refuse(self, message: str) -> InputError:
        self.refusal = InputError("not_allowed", message)
        return self.refusal


class _GuardedDownloader(YoutubeDL):
    def __init__(self, options: dict[str, Any], guard: _Guard) -> None:
        self._guard = guard
        super().__init__(options)

    def build_request_director(self, handlers: Any, preferences: Any = None) -> Any:
        guard = self._guard

        class GuardedRH(UrllibRH):
            def _create_instance(self, *args: Any, **kwargs: Any) -> urllib.request.OpenerDirector:
                opener: urllib.request.OpenerDirector = super()._create_instance(*args, **kwargs)
                opener.add_handler(guard)
                return opener

        return super().build_request_director([GuardedRH], preferences)
