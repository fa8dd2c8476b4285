"""Tables, counts and times, for people."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from earmark.cli.terminal import console, plain, say

NARROWEST = 72  # columns; in fewer, each cell gets a line


def table(columns: Sequence[str], rows: Iterable[Sequence[str | list[str]]]) -> None:
    """A cell is a text, or a list of lines."""
    from rich.table import Table

    if console().width < NARROWEST:
        for row in rows:
            for column, cell in zip(columns, row, strict=True):
                say(f"{column}: {cell if isinstance(cell, str) else ', '.join(cell)}")
            say()
        return
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        grid.add_column(column, overflow="fold", no_wrap=column == "id")
    for row in rows:
        grid.add_row(*("\n".join(map(plain, [cell] if isinstance(cell, str) else cell)) for cell in row))
    console().print(grid)


def short(source: str) -> str:
    return source.removeprefix(f"{Path.cwd()}/")


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def when(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def stretch(start_s: float, end_s: float) -> str:
    return f"{clock(start_s)}-{clock(end_s)}"


def share(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"
