"""Says why a download failed. yt-dlp tells most causes apart only in its text."""

import errno
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

from earmark.errors import EarmarkError, InputError

_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}
_STATUSES = {401: "private", 403: "private", 404: "removed", 410: "removed", 429: "throttled", 451: "blocked"}
_THROTTLING = (
    r"not a bot|anti-bot|captcha|rate.?limit|try again later|too many requests|slow down|ip address is blocked"
)
# The first that matches counts, as nearly all of them also say "unavailable".
_PHRASES = {
    "network": r"timed out|connection|proxy error|tunnel|name resolution|ssl|temporarily|being processed",
    "removed": r"removed|deleted|terminated|no longer available",
    "blocked": r"your (country|location|region)|geo.?(restrict|block)|blocked|copyright|\bdrm\b",
    "private": r"private|sign in|log.?in|logged.in|password|members|subscri|registered users|premium|confirm your age",
    "unsupported": r"live event|premieres? |not currently live|ffmpeg|format is not available",
    "undecodable": r"unsupported url|did not get any data|file is empty",
}
_GONE = r"unavailable|not available|does not exist|not found"
_ADVICE = {
    "private": " If you have access, set download.cookies.",
    "throttled": " If this keeps happening, lower the limits in [download], or set download.cookies.",
}
_OWN_ADVICE = r"\s*(Use --|See  ?https|You might want|It is recommended|; please report|; see  ?http|\(caused by).*"
SHORTEST_SECRET = 4  # characters; to hide shorter values would garble messages


class ThrottledError(InputError):
    retry_after_s = 0.0


def explain(error: Exception, url: str, is_video_site: bool, secrets: Iterable[str]) -> EarmarkError:
    """An InputError of the right kind, unless the fault is this machine's."""
    causes = list(_causes(error))
    if full := [cause for cause in causes if isinstance(cause, OSError) and cause.errno in _DISK_ERRORS]:
        return disk_error(full[0])
    reason = next((cause.orig_msg for cause in causes if hasattr(cause, "orig_msg")), str(error))
    reason = " ".join(re.sub(_OWN_ADVICE, "", reason, flags=re.DOTALL).removeprefix("ERROR: ").split())
    retry_after = next(filter(None, map(_retry_after, causes)), None)
    kind = "throttled" if retry_after and "Error 503" in reason else kind_of_failure(reason, is_video_site)
    if kind == "undecodable":
        return InputError(kind, f"{url} holds no audio or video.")
    if "ffmpeg" in reason:
        reason = "its stream is of a kind that only an outside program could fetch"
    message = f"{url} could not be downloaded: {_hide(reason, secrets).rstrip('.')}.{_ADVICE.get(kind, '')}"
    if kind != "throttled":
        return InputError(kind, message)
    throttled = ThrottledError(kind, message)
    throttled.retry_after_s = _seconds_until(retry_after or "0")
    return throttled


def kind_of_failure(reason: str, is_video_site: bool) -> str:
    """What is not recognised counts as `network`, so that it is tried again."""
    text = re.sub(r"\S+://\S+", "", reason).lower()
    if re.search(_THROTTLING, text):
        return "throttled"
    if status := re.search(r"http error (\d+)", text):
        # The sites say in words what is private. A bare 403 is how they turn away a client that asks too much.
        return "throttled" if is_video_site and status[1] == "403" else _STATUSES.get(int(status[1]), "network")
    found = (kind for kind, phrases in _PHRASES.items() if re.search(phrases, text))
    return next(found, "removed" if re.search(_GONE, text) and "errno" not in text else "network")


def disk_error(error: OSError) -> EarmarkError:
    return EarmarkError(
        f"A download cannot be written to the temporary folder: {error.strerror}. "
        "Free some space there, or set TMPDIR to a folder on a larger disk."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while isinstance(error, BaseException) and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or getattr(error, "cause", None) or error.__context__


def _retry_after(error: BaseException) -> str | None:
    response = getattr(error, "response", None)
    return response and response.headers.get("Retry-After")


def _seconds_until(retry_after: str) -> float:
    """The header is either seconds or a date."""
    with suppress(ValueError, OverflowError):
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0


def _hide(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return re.sub(r"://\S*@", "://***@", text)
