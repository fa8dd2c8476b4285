"""Results go to standard output; progress and complaints go to standard error."""

import json
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from earmark.progress import Advance, Progress

if TYPE_CHECKING:
    from rich.console import Console

QUIET_S = 1.0  # work that ends sooner shows no progress
LOG_EVERY_S = 30.0


def console(stderr: bool = False) -> Console:
    """It takes no text as markup. In a pipe or a log, lines are not wrapped."""
    from rich.console import Console  # --help and --json do without it

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if is_terminal else 400)


def plain(text: str) -> str:
    """A user's text, with the control characters that would steer a terminal written out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "", style: str | None = None, stderr: bool = False) -> None:
    console(stderr).print(plain(text), style=style, soft_wrap=True)


def complain(text: str) -> None:
    say(f"Error: {text}", "red", stderr=True)


def print_json(record: Any) -> None:
    print(json.dumps(asdict(record)), flush=True)


@contextmanager
def progress_shown(bars: bool = True) -> Iterator[Progress]:
    """Bars on a terminal, and otherwise a line now and then."""
    if not sys.stderr.isatty():
        yield _logged
        return
    from rich import progress
    from rich.table import Column

    columns = [
        progress.SpinnerColumn(finished_text="✓"),
        progress.TextColumn("{task.description}", markup=False, table_column=Column(ratio=3, no_wrap=True)),
        progress.BarColumn(None, table_column=Column(ratio=2)),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    ]
    shown = progress.Progress(
        *columns, console=console(True), transient=True, expand=True, redirect_stdout=False, disable=not bars
    )
    with shown:

        def start(title: str, total: int) -> Advance:
            task = shown.add_task(plain(title), total=total)
            return lambda steps: shown.advance(task, steps)

        yield start


def _logged(title: str, total: int) -> Advance:
    started = logged = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, logged
        reminder.cancel()
        done += steps
        now = time.monotonic()
        if now - logged >= (QUIET_S if done >= total else LOG_EVERY_S):
            logged = now
            say(f"{title}: {done:,} of {total:,} in {now - started:.0f} s", stderr=True)

    reminder = threading.Timer(LOG_EVERY_S, advance, [0])  # the student prepares for a minute before its first step
    reminder.daemon = True
    if total:
        reminder.start()
    return advance
