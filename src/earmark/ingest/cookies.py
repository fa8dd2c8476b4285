"""Reads a cookies.txt file. yt-dlp gets a copy, as it would rewrite the file and print any line that it dislikes."""

import re
from pathlib import Path

from earmark.errors import EarmarkError

_HEADER = "# Netscape HTTP Cookie File\n"
_COOKIE = re.compile(r"(\S+)\t(TRUE|FALSE)\t([^\t]*\t(?:TRUE|FALSE)\t(?:\d+(?:\.\d+)?)?\t[^\t]*\t[^\t]*)")


def read_cookies(path: str) -> str:
    """The file's cookies, in the form that yt-dlp accepts without a word."""
    try:
        lines = Path(path).expanduser().read_text("utf-8-sig", errors="replace").split("\n")
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise EarmarkError(f"download.cookies: {path} cannot be read ({cause}). Every node needs it.") from error
    text = _HEADER
    for number, line in enumerate((line.removeprefix("#HttpOnly_") for line in lines), 1):
        if line.startswith("#") or not line.strip():
            continue
        if not (cookie := _COOKIE.fullmatch(line)):
            raise EarmarkError(f"{path}, line {number}: this is not a cookie. Export them in the Netscape format.")
        domain, subdomains, rest = cookie.groups()
        is_wide = subdomains == "TRUE" or domain.startswith(".")
        text += f".{domain.lstrip('.')}\tTRUE\t{rest}\n" if is_wide else f"{domain}\tFALSE\t{rest}\n"
    return text
