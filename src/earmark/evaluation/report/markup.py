"""HTML in which a string is text unless it is marked as `Html`."""

import base64
import html
import re
from collections.abc import Iterable, Sequence

LONGEST_NAME = 160  # characters
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")  # a file name that is not UTF-8 has surrogates
MISSING = "\N{EN DASH}"


class Html(str):
    """Markup, which is not escaped again."""


def join(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else _escaped(part) for part in parts))


def tag(element: str, *children: str, **attributes: str) -> Html:
    """`class_` stands for `class`."""
    written = "".join(f' {key.rstrip("_")}="{_escaped(value)}"' for key, value in attributes.items())
    return Html(f"<{element}{written}>" + ("" if element == "img" else f"{join(children)}</{element}>"))


def name(text: str) -> Html:
    """A user's text, of bounded length, whose direction of writing does not spread to its neighbours."""
    half = LONGEST_NAME // 2
    return tag("bdi", text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[-half:]}")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], kind: str) -> Html:
    """The first cell of a row is its heading."""
    head = tag("tr", *(tag("th", heading, scope="col") for heading in headings))
    body = (tag("tr", tag("th", first, scope="row"), *map(_cell, rest)) for first, *rest in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body), class_=kind), class_="scroll", tabindex="0")


def shaded(text: str, share: float, colour: str = "blue") -> Html:
    """A table's cell, the darker the nearer `share` is to 1."""
    return tag("td", text, class_=colour, style=f"--share:{max(share, 0):.2f}")


def part(heading: str, *children: str) -> Html:
    return tag("div", tag("h3", heading), *children, class_="part")


def remark(*text: str) -> Html:
    return tag("p", *text, class_="remark")


def percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _cell(content: str) -> str:
    return content if isinstance(content, Html) and content.startswith("<td") else tag("td", content)


def _escaped(text: str) -> str:
    return html.escape(UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text))
