"""Which URLs may be listed, and whose limits each falls under."""

from urllib.parse import parse_qs, urlsplit

from earmark.errors import InputError

VIDEO_SITES = ("dailymotion.com", "soundcloud.com", "tiktok.com", "twitch.tv", "vimeo.com", "youtube.com")
_OTHER_NAMES = {"dai.ly": "dailymotion.com", "youtu.be": "youtube.com", "youtube-nocookie.com": "youtube.com"}


def host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError as error:
        raise InputError("not_allowed", f"{url} is not a valid URL ({error}).") from error
    raise InputError("not_allowed", f"{url} is not an http or https URL.")


def site_of(url: str, allowed_hosts: tuple[str, ...]) -> str:
    """One of `VIDEO_SITES` or of `allowed_hosts`. Any other is refused."""
    host = host_of(url)
    for name in (*VIDEO_SITES, *_OTHER_NAMES):
        if f".{host}".endswith(f".{name}"):
            return _OTHER_NAMES.get(name, name)
    if host in allowed_hosts:
        return host
    raise InputError("not_allowed", f'{host} is not a known video site. Add "{host}" to allowed_hosts in earmark.toml.')


def video_of(url: str) -> str:
    """The same text for URLs that are known to name one video."""
    try:
        is_youtube = site_of(url, ()) == "youtube.com"
    except InputError:
        return url
    parts = urlsplit(url)
    if parts.hostname == "youtu.be":
        return f"youtube {parts.path.strip('/')}"
    if is_youtube and parts.path == "/watch" and (ids := parse_qs(parts.query).get("v")):
        return f"youtube {ids[0]}"
    return url
