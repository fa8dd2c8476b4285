"""yt-dlp's way to the network, with a guard on every connection and every read."""

import io
import socket
import zlib
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection, IncompleteRead
from typing import Any
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, HTTPDefaultErrorHandler, HTTPErrorProcessor, OpenerDirector, Request

from yt_dlp import YoutubeDL
from yt_dlp.networking._urllib import HTTPHandler, ProxyHandler, RedirectHandler, UrllibRH

from earmark.ingest.guard import Guard
from earmark.ingest.sites import host_of

PAGE_BYTES = 64 * 10**6  # yt-dlp holds pages, manifests and compressed answers in memory
_PAGE_TOO_LARGE = f"led to a page or a compressed answer of more than {PAGE_BYTES // 10**6} MB"


class GuardedDownloader(YoutubeDL):
    def __init__(self, options: dict[str, Any], guard: Guard) -> None:
        self._guard = guard
        super().__init__(options)

    def urlopen(self, request: Any) -> Any:
        self._guard.check_scheme(request if isinstance(request, str) else request.url)
        return super().urlopen(request)

    def build_request_director(self, handlers: Any, preferences: Any = None) -> Any:
        return super().build_request_director([partial(_GuardedRH, self._guard)], preferences)


class _GuardedRH(UrllibRH):
    def __init__(self, guard: Guard, **options: Any) -> None:
        super().__init__(**options)
        self._guard = guard

    def _prepare_headers(self, _: Any, headers: Any) -> None:
        headers["Accept-Encoding"] = "identity" if headers.get("Accept-Encoding") == "identity" else "gzip"

    def _create_instance(self, proxies: Any, cookiejar: Any, legacy_ssl_support: bool | None = None) -> OpenerDirector:
        """As yt-dlp's own, less its handlers for FTP and files."""
        opener = OpenerDirector()
        opener.addheaders = []
        for handler in (
            ProxyHandler(proxies),
            _Connections(self._guard, self._make_sslcontext(legacy_ssl_support=legacy_ssl_support)),
            HTTPCookieProcessor(cookiejar),
            HTTPDefaultErrorHandler(),
            HTTPErrorProcessor(),
            _Redirects(self._guard),
        ):
            opener.add_handler(handler)
        return opener


class _Redirects(RedirectHandler):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def http_error_302(self, request: Request, response: Any, code: int, message: str, headers: Any) -> Any:
        self._guard.check_scheme(urljoin(request.full_url, headers.get("Location") or headers.get("URI") or ""))
        return super().http_error_302(request, response, code, message, headers)

    http_error_301 = http_error_303 = http_error_307 = http_error_308 = http_error_302


class _Connections(HTTPHandler):
    def __init__(self, guard: Guard, context: Any) -> None:
        super().__init__(context=context)
        self._guard = guard

    def do_open(self, create: Callable[..., HTTPConnection], request: Any, **options: Any) -> Any:
        def guarded(*arguments: Any, **keywords: Any) -> HTTPConnection:
            connection: Any = create(*arguments, **keywords)
            connection.timeout = self._guard.wait_s()
            connection.response_class = partial(_Response, self._guard)
            is_socks = type(connection) not in (HTTPConnection, HTTPSConnection)
            if is_socks or request.has_proxy() or request._tunnel_host:
                self._guard.check_for_proxy(host_of(request.full_url))
            else:
                connection._create_connection = lambda address, *_: self._guard.connect(*address)
            return connection

        return super().do_open(guarded, request, **options)

    def gz(self, data: bytes) -> bytes:
        """Also undoes "deflate", as zlib tells the two apart."""
        inflated = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, PAGE_BYTES + 1)
        if len(inflated) > PAGE_BYTES:
            raise self._guard.too_large(_PAGE_TOO_LARGE)
        return inflated

    deflate = gz

    def brotli(self, data: bytes) -> bytes:
        raise OSError("the server used Brotli, which was not asked for")


class _Response(HTTPResponse):
    def __init__(self, guard: Guard, sock: socket.socket, *arguments: Any, **keywords: Any) -> None:
        super().__init__(sock, *arguments, **keywords)
        self._guard = guard
        self.fp = io.BufferedReader(_TimedReads(guard, sock, self.fp.detach()))

    def read(self, amt: int | None = None) -> bytes:
        if amt is not None and amt >= 0:
            return super().read(amt)
        page = super().read(PAGE_BYTES + 1)
        if len(page) > PAGE_BYTES:
            raise self._guard.too_large(_PAGE_TOO_LARGE)
        if self.length:
            raise IncompleteRead(page, self.length)
        return page


class _TimedReads(io.RawIOBase):
    """Lies under all buffering, so that a server that drips its headers or its body meets the deadline too."""

    def __init__(self, guard: Guard, sock: socket.socket, raw: Any) -> None:
        self._guard, self._socket, self._raw = guard, sock, raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(self._guard.wait_s())
        count: int | None = self._raw.readinto(buffer)
        return count

    def close(self) -> None:
        self._raw.close()
        super().close()
