"""The settings of downloads."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from earmark.settings.table import Table

PROXY_SCHEMES = ("http", "socks4", "socks4a", "socks5", "socks5h")


class DownloadSettings(Table):
    """A site is one of the known video sites, and a host is any other in `allowed_hosts`."""

    attempts: int = Field(5, ge=1)  # runs in which a passing failure is tried
    site_concurrency: int = Field(2, ge=1)
    site_per_minute: float = Field(6.0, gt=0)
    host_concurrency: int = Field(16, ge=1)
    host_per_minute: float | None = Field(None, gt=0)
    backoff_s: float = Field(10.0, ge=0, le=3600)  # the first pause after throttling
    max_size_mb: float = Field(4000.0, gt=0)
    max_time_s: float = Field(3600.0, gt=0, le=604_800)
    cookies: str | None = None
    proxy: SecretStr | None = None

    @field_validator("cookies")
    @classmethod
    def _absolute(cls, path: str | None) -> str | None:
        if path is not None and not (path.startswith("~") or Path(path).is_absolute()):
            raise ValueError("Give the absolute path of a cookies.txt file.")
        return path

    @field_validator("proxy", mode="before")
    @classmethod
    def _proxy_url(cls, proxy: Any) -> Any:
        """The message leaves the value out, as it may hold a password."""
        if proxy is None or isinstance(proxy, SecretStr):
            return proxy
        try:
            parts = urlsplit(str(proxy).strip())
            is_valid = parts.scheme in PROXY_SCHEMES and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError(f'A proxy is like "http://user:password@host:3128", with {", ".join(PROXY_SCHEMES)}.')
        return str(proxy).strip()
