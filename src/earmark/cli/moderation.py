"""The commands for the queues and the block list."""

import getpass
import json
from typing import Annotated

import typer
from typer import Argument, Context, Option

from earmark.cli import queues, reports
from earmark.cli.app import DASHED_IDS, End, Ids, Json, Start, app, opened, print_all, span_of
from earmark.cli.layout import counted
from earmark.cli.terminal import print_json, say
from earmark.errors import UsageError
from earmark.records.moderation import Decision, ItemKind, Queue, State

queue = typer.Typer(help="List the queue, give verdicts, and see how the rules do.", rich_markup_mode=None)
blocks = typer.Typer(help="List and edit the recordings whose copies are queued.", rich_markup_mode=None)
app.add_typer(queue, name="queue")
app.add_typer(blocks, name="blocks")

SHOWN = 50  # items in a table

Item = Annotated[int, Argument(metavar="ITEM", help="An item's number in `earmark queue`.")]
Labelling = Annotated[bool, Option("--labelling", help="The clips that are most worth labelling instead.")]
InState = Annotated[State, Option(help="The items in this state.")]
Name = Annotated[str | None, Option("--as", metavar="NAME", help="Who says so. Default: your login name.")]
Note = Annotated[str, Option(metavar="TEXT", help="Kept in the upload's history.", show_default=False)]


def _which(labelling: bool) -> Queue:
    return "labelling" if labelling else "moderation"


@queue.callback(invoke_without_command=True)
def _queue(
    context: Context,
    labelling: Labelling = False,
    state: InState = "open",
    kind: Annotated[ItemKind | None, Option(help="Only the items of this kind.")] = None,
    count: Annotated[int | None, Option("-n", metavar="N", min=1, help=f"Default: {SHOWN}, or all as JSON.")] = None,
    as_json: Json = False,
) -> None:
    if context.invoked_subcommand:
        if labelling or state != "open" or kind or count or as_json:
            raise UsageError(f"Put the options after `{context.invoked_subcommand}`.")
        return
    with opened(context.obj) as earmark:
        items = earmark.queue(_which(labelling), state=state, kind=kind, count=count or (None if as_json else SHOWN))
        print_footer = not (as_json or labelling)
        counts, has_rules = earmark.status().queue if print_footer else {}, bool(earmark.settings.rules)
    print_all(items, as_json, queues.show_items)
    if print_footer:
        queues.show_counts(counts, has_rules)


@queue.command()
def decide(
    context: Context,
    item: Item,
    decision: Annotated[Decision, Argument(metavar="confirm|reject|relabel|unsure|undo")],
    label: Annotated[
        list[str] | None, Option(metavar="CLASS", help="For relabel: a class that is heard, or none. Repeatable.")
    ] = None,
    start: Start = None,
    end: End = None,
    name: Name = None,
    note: Note = "",
    as_json: Json = False,
) -> None:
    """Give a verdict on an item's stretch, or on another of the same upload."""
    span, reviewer = span_of(start, end), name or getpass.getuser()
    with opened(context.obj) as earmark:
        decided = earmark.decide(item, decision, reviewer=reviewer, labels=label or (), span=span, note=note)
    (print_json if as_json else queues.show_log)(decided)


@queue.command()
def appeal(context: Context, item: Item, name: Name = None, note: Note = "", as_json: Json = False) -> None:
    """Reopen a decided item for another reviewer."""
    with opened(context.obj) as earmark:
        reopened = earmark.appeal(item, by=name or getpass.getuser(), note=note)
    (print_json if as_json else queues.show_log)(reopened)


@queue.command(context_settings=DASHED_IDS)
def history(context: Context, ids: Ids, as_json: Json = False) -> None:
    """Show what flagged uploads and what reviewers said, also after their deletion."""
    with opened(context.obj) as earmark:
        histories = earmark.history(*ids)
    print_all(histories, as_json, queues.show_histories)


@queue.command()
def rules(context: Context, as_json: Json = False) -> None:
    """Show each rule's items, precision and misses."""
    with opened(context.obj) as earmark:
        figures = earmark.rules()
    print_all(figures, as_json, queues.show_rules)


@queue.command()
def export(
    context: Context,
    target: Annotated[str, Argument(metavar="FILE", help="A CSV file, or a folder for Label Studio.")],
    label_studio: Annotated[bool, Option("--label-studio", help="Write tasks with predictions and clips.")] = False,
    labelling: Labelling = False,
    state: InState = "open",
    as_json: Json = False,
) -> None:
    """Write the items as CSV, or as Label Studio tasks."""
    with opened(context.obj) as earmark:
        count = earmark.export_queue(target, _which(labelling), state=state, label_studio=label_studio)
    say(json.dumps({"file": target, "items": count}) if as_json else f"Wrote {counted(count, 'item')} to {target}.")


@queue.command("import")
def import_annotations(context: Context, file: str, as_json: Json = False) -> None:
    """Take the annotations of Label Studio's JSON export as verdicts."""
    with opened(context.obj) as earmark:
        imported = earmark.import_annotations(file)
    (print_json if as_json else queues.show_imported)(imported)


@blocks.callback(invoke_without_command=True)
def _blocks(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        with opened(context.obj) as earmark:
            listed = earmark.blocks()
        print_all(listed, as_json, queues.show_blocks)


@blocks.command(context_settings=DASHED_IDS)
def add(context: Context, ids: Ids, as_json: Json = False) -> None:
    """Have the copies of stored uploads queued."""
    with opened(context.obj) as earmark:
        added = earmark.block(*ids)
    print_all(added, as_json, reports.saying("Copies of {id} are queued, now and from now on."))


@blocks.command(context_settings=DASHED_IDS)
def remove(context: Context, ids: Ids, as_json: Json = False) -> None:
    """Stop queueing the copies of uploads."""
    with opened(context.obj) as earmark:
        removed = earmark.unblock(*ids)
    print_all(removed, as_json, reports.saying("{id} is no longer blocked."))
