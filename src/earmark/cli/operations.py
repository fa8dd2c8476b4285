"""The commands for takedowns, holds and the record of runs."""

from typing import Annotated

import typer
from typer import Context, Option

from earmark.cli import reports
from earmark.cli.app import DASHED_IDS, Ids, Json, app, opened, print_all
from earmark.cli.terminal import print_json

takedowns = typer.Typer(help="List what was deleted, or let it be ingested again.", rich_markup_mode=None)
holds = typer.Typer(help="List, place and release holds, which block deletion and expiry.", rich_markup_mode=None)
app.add_typer(takedowns, name="takedowns")
app.add_typer(holds, name="holds")


@app.command(context_settings=DASHED_IDS)
def delete(
    context: Context,
    ids: Ids,
    all_copies: Annotated[bool, Option("--all-copies", help="Also delete other uploads of the same sound.")] = False,
    block: Annotated[bool, Option("--block", help="Keep an unplayable fingerprint that catches copies.")] = False,
    as_json: Json = False,
) -> None:
    """Take uploads off the disk, for good."""
    with opened(context.obj) as earmark:
        deletion = earmark.delete(*ids, all_copies=all_copies, block=block)
    (print_json if as_json else reports.show_deletion)(deletion)


@takedowns.callback(invoke_without_command=True)
def _takedowns(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        with opened(context.obj) as earmark:
            listed = earmark.takedowns()
        print_all(listed, as_json, reports.show_takedowns)


@takedowns.command(context_settings=DASHED_IDS)
def lift(context: Context, ids: Ids, as_json: Json = False) -> None:
    """Let the next run ingest deleted uploads again."""
    with opened(context.obj) as earmark:
        lifted = earmark.lift_takedowns(*ids)
    print_all(lifted, as_json, reports.saying("The next run that names it ingests {id} again."))


@holds.callback(invoke_without_command=True)
def _holds(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        with opened(context.obj) as earmark:
            listed = earmark.holds()
        print_all(listed, as_json, reports.show_holds)


@holds.command(context_settings=DASHED_IDS)
def add(
    context: Context,
    ids: Ids,
    reason: Annotated[str, Option(metavar="TEXT", help="Kept with the hold.", show_default=False)] = "",
    as_json: Json = False,
) -> None:
    """Keep uploads as they are until they are released."""
    with opened(context.obj) as earmark:
        placed = earmark.hold(*ids, reason=reason)
    print_all(placed, as_json, reports.saying("{id} is on hold."))


@holds.command(context_settings=DASHED_IDS)
def release(context: Context, ids: Ids, as_json: Json = False) -> None:
    """End the holds on uploads."""
    with opened(context.obj) as earmark:
        released = earmark.release_holds(*ids)
    print_all(released, as_json, reports.saying("{id} is released.", otherwise="None of them was on hold."))


@app.command()
def runs(
    context: Context,
    count: Annotated[int, Option("-n", metavar="N", min=1, help="How many of the latest to show.")] = 10,
    as_json: Json = False,
) -> None:
    """Show what the latest jobs did, and the last run's report."""
    with opened(context.obj) as earmark:
        latest = earmark.runs(count)
    print_all(latest, as_json, reports.show_runs)
