"""Decides which addresses one download may reach, and for how long."""

import socket
import time
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from earmark.errors import InputError
from earmark.ingest.sites import host_of
from earmark.settings import Settings

SILENCE_S = 30  # the longest wait for a server's next byte
_NAT64 = ip_network("64:ff9b::/96")
_PRIVATE_ENDINGS = (".corp", ".home", ".home.arpa", ".internal", ".lan", ".local", ".localdomain", ".localhost")


class Guard:
    """yt-dlp swallows or rewords what is raised inside it, so the guard also keeps its objections."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._url = url
        self._settings = settings
        self._deadline = time.monotonic() + settings.download.max_time_s
        self.refusal: InputError | None = None  # of one request, which the download may do without
        self.overrun: InputError | None = None  # of a cap

    def wait_s(self) -> float:
        """How long the next wait may be. Raises once a cap has been passed."""
        if (left_s := self._deadline - time.monotonic()) <= 0 and not self.overrun:
            cause = f"its download took more than {self._settings.download.max_time_s:g} s (download.max_time_s)"
            self.overrun = InputError("network", f"{self._url}: {cause}.")
        if self.overrun:
            raise self.overrun
        return min(left_s, SILENCE_S)

    def check_size(self, size: int) -> None:
        if size > (most_mb := self._settings.download.max_size_mb) * 1e6:
            raise self.too_large(f"is larger than {most_mb:g} MB. Raise download.max_size_mb to fetch it")

    def too_large(self, cause: str) -> InputError:
        self.overrun = InputError("too_large", f"{self._url} {cause}.")
        return self.overrun

    def check_scheme(self, url: str) -> None:
        try:
            host_of(url)
        except InputError:
            raise self._refuse("something that is not an http or https URL") from None

    def connect(self, host: str, port: int) -> socket.socket:
        """The name is resolved once, so the addresses that are checked are those that are connected to."""
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        self._check(host, all(map(is_public, addresses)))
        for address in addresses[:-1]:
            try:
                return socket.create_connection((address, port), self.wait_s())
            except OSError:
                continue
        return socket.create_connection((addresses[-1], port), self.wait_s())

    def check_for_proxy(self, host: str) -> None:
        """The proxy resolves the name itself, and may know public names that this machine cannot look up."""
        if host in self._settings.allowed_hosts:
            return
        try:
            looks_public = all(is_public(str(found[4][0])) for found in socket.getaddrinfo(host, None))
        except socket.gaierror:
            name = host.rstrip(".")
            looks_public = "." in name and name[-1].isalpha() and not name.endswith(_PRIVATE_ENDINGS)
        self._check(host, looks_public)

    def _check(self, host: str, looks_public: bool) -> None:
        if not looks_public and host.lower() not in self._settings.allowed_hosts:
            raise self._refuse(f"the private address {host}, which is not in allowed_hosts")

    def _refuse(self, target: str) -> InputError:
        self.refusal = InputError("not_allowed", f"{self._url} led to {target}.")
        return self.refusal


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.is_site_local:
            return False
        ip = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)
