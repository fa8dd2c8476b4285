"""The command's root, and what its subcommands share. Each is a thin layer over the Python API."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Context, Option

from earmark.cli import FAILED, reports
from earmark.cli.terminal import complain, print_json, progress_shown, say
from earmark.errors import UsageError
from earmark.records import Report

if TYPE_CHECKING:
    from earmark.api import Earmark

app = typer.Typer(
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SOURCES_HELP = "Media files, folders, lists or URLs."
DASHED_IDS = {"ignore_unknown_options": True}  # YouTube's ids may begin with a dash
Ids = Annotated[list[str], Argument(metavar="ID", help="Uploads' ids, or their sources.")]
Start = Annotated[float | None, Option(metavar="S", help="Where it starts, in seconds of the original.")]
End = Annotated[float | None, Option(metavar="S", help="Where it ends.")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines alone.")]


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"earmark {version('earmark')}")
        raise typer.Exit


@app.callback()
def _options(
    context: Context,
    home: Annotated[
        str | None,
        Option(metavar="DIR", help="The folder that holds everything. Default: EARMARK_HOME, or ./earmark-home."),
    ] = None,
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Tags, searches and groups the sound of uploads, learning from a few labels and many unlabelled clips."""
    context.obj = home


@contextmanager
def opened(home: str | Path | None, bars: bool = True, prints: bool = False) -> Iterator[Earmark]:
    """Unless the command `prints` as it goes, standard output is kept from Ray, which reports dead workers there."""
    from earmark.api import Earmark

    try:
        with progress_shown(bars) as progress, redirect_stdout(sys.stdout if prints else sys.stderr):
            yield Earmark(home, progress=progress)
    except KeyboardInterrupt:
        say("Stopped. Finished work is kept, and the same command carries on from there.", stderr=True)
        raise


def span_of(start: float | None, end: float | None) -> tuple[float, float] | None:
    if (start is None) != (end is None):
        raise UsageError("Give both --start and --end, or neither.")
    return None if start is None or end is None else (start, end)


def date_option(text: str) -> Any:
    return Option(metavar="DATE", parser=datetime.fromisoformat, help=text)


def finish(report: Report, as_json: bool, next_step: str) -> None:
    if as_json:
        print_json(report)
    else:
        reports.show_report(report)
        if not report.mostly_failed:
            say(f"Next: {next_step}")
    if report.mostly_failed:
        complain(f"More than half of the new inputs failed. The first: {report.first_failures[0].error.message}")
        raise typer.Exit(FAILED)


def print_all(records: list[Any], as_json: bool, show: Callable[[list[Any]], None]) -> None:
    if not as_json:
        show(records)
    for record in records if as_json else ():
        print_json(record)
