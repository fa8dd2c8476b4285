"""The commands that change labels and choose models."""

import json
from datetime import datetime
from typing import Annotated

import typer
from typer import Argument, Context, Option

from earmark.cli import tables
from earmark.cli.app import DASHED_IDS, End, Ids, Json, Start, app, date_option, finish, opened, print_all, span_of
from earmark.cli.terminal import print_json, say

labels = typer.Typer(help="List, set, remove and rename labels.", rich_markup_mode=None)
models = typer.Typer(help="List model versions, promote one or roll back.", rich_markup_mode=None)
app.add_typer(labels, name="labels")
app.add_typer(models, name="models")

RESCORE = "`earmark rescore` applies the live model to stored uploads; add --dry-run to see what would change."


@labels.callback(invoke_without_command=True)
def _labels(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        list_labels(context, as_json)


@labels.command("list")
def list_labels(context: Context, as_json: Json = False) -> None:
    """Show every label, as it was stated."""
    with opened(context.obj) as earmark:
        stated = earmark.labels()
    print_all(stated, as_json, tables.show_labels)


@labels.command("set", context_settings=DASHED_IDS)
def set_labels(
    context: Context,
    ids: Ids,
    label: Annotated[list[str], Option(metavar="CLASS", help="A class that they have, or none. Repeatable.")],
    start: Start = None,
    end: End = None,
    add: Annotated[bool, Option("--add", help="Say nothing of the other classes.")] = False,
    as_json: Json = False,
) -> None:
    """Say which classes uploads have, overruling lists."""
    with opened(context.obj) as earmark:
        report = earmark.set_labels(*ids, labels=label, span=span_of(start, end), add=add)
    finish(report, as_json, RESCORE)


@labels.command(context_settings=DASHED_IDS)
def remove(
    context: Context,
    ids: Annotated[list[str] | None, Argument(metavar="ID", show_default=False)] = None,
    lists: Annotated[
        list[str] | None, Option("--list", metavar="SOURCE", help="Forget all that this list or folder stated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Return uploads to the unlabelled pool."""
    with opened(context.obj) as earmark:
        report = earmark.remove_labels(*ids or (), lists=lists or ())
    finish(report, as_json, RESCORE)


@labels.command()
def rename(context: Context, old: str, new: str, as_json: Json = False) -> None:
    """Rename a class, or merge it into another."""
    with opened(context.obj) as earmark:
        report = earmark.rename_label(old, new)
    finish(report, as_json, RESCORE)


@app.command()
def rescore(
    context: Context,
    since: Annotated[datetime | None, date_option("Only uploads ingested since, as in 2026-12-31.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count what would change, and store nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Apply today's recogniser and rules to stored uploads."""
    with opened(context.obj) as earmark:
        rescored = earmark.rescore(since=since, dry_run=dry_run)
    (print_json if as_json else tables.show_rescored)(rescored)


@models.callback(invoke_without_command=True)
def _models(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        list_models(context, as_json)


@models.command("list")
def list_models(context: Context, as_json: Json = False) -> None:
    """Show the versions, and the live one's figures."""
    with opened(context.obj) as earmark:
        versions = earmark.models()
    print_all(versions, as_json, tables.show_versions)


@models.command()
def promote(context: Context, model: str, as_json: Json = False) -> None:
    """Make a model live, whatever the gate said."""
    with opened(context.obj) as earmark:
        report = earmark.promote(model)
    finish(report, as_json, RESCORE)


@models.command()
def rollback(context: Context, model: Annotated[str | None, Argument()] = None, as_json: Json = False) -> None:
    """Go back to a model, by default the one before, and pin it."""
    with opened(context.obj) as earmark:
        report = earmark.roll_back(model)
    finish(report, as_json, RESCORE)


@models.command()
def release(context: Context, as_json: Json = False) -> None:
    """Let new models replace the pinned one."""
    with opened(context.obj) as earmark:
        earmark.release()
    say(json.dumps({"pinned": False}) if as_json else "No model is pinned. The next `run` may replace the live one.")
