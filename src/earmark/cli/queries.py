"""The commands that only read."""

import json
import sys
from typing import Annotated, Literal

import typer
from typer import Argument, Context, Option

from earmark.cli import SOME_FAILED, tables
from earmark.cli.app import DASHED_IDS, SOURCES_HELP, Ids, Json, app, opened, print_all
from earmark.cli.stages import AudioRoot
from earmark.cli.terminal import print_json, say
from earmark.errors import UsageError

Neighbours = Annotated[bool, Option("--neighbours", help="Show which uploads voted for each topic.")]


@app.command()
def tag(
    context: Context,
    sources: Annotated[list[str], Argument(metavar="SOURCE", help=SOURCES_HELP)],
    audio_root: AudioRoot = None,
    neighbours: Neighbours = False,
    as_json: Json = False,
) -> None:
    """Tag with the live model, storing nothing."""
    kept, statuses = [], set()
    with opened(context.obj, bars=not (as_json and sys.stdout.isatty()), prints=True) as earmark:
        for record in earmark.iter_tags(sources, audio_root=audio_root, neighbours=neighbours):
            statuses.add(record.status)
            if as_json:
                print_json(record)
            else:
                kept.append(record)
    if not statuses:
        say("Found no audio or video to tag.", stderr=True)
    if kept:
        tables.show_records(kept)
    if "failed" in statuses:
        raise typer.Exit(SOME_FAILED)


@app.command()
def search(
    context: Context,
    file: Annotated[str | None, Argument(metavar="FILE", help="A media file or URL.", show_default=False)] = None,
    upload_id: Annotated[str | None, Option("--id", metavar="ID", help="A stored upload, in place of a file.")] = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many uploads to give.")] = 10,
    as_json: Json = False,
) -> None:
    """Find stored uploads that sound similar."""
    with opened(context.obj) as earmark:
        hits = earmark.search(file, id=upload_id, k=k)
    print_all(hits, as_json, tables.show_hits)


@app.command(context_settings=DASHED_IDS)
def show(
    context: Context,
    ids: Ids,
    neighbours: Neighbours = False,
    as_json: Json = False,
) -> None:
    """Show stored uploads' records."""
    with opened(context.obj) as earmark:
        records = earmark.show(*ids, neighbours=neighbours)
    print_all(records, as_json, lambda all_: tables.show_records(all_, with_ids=True))


@app.command()
def status(context: Context, as_json: Json = False) -> None:
    """Show counts, failures and the live model."""
    with opened(context.obj) as earmark:
        counts = earmark.status()
    (print_json if as_json else tables.show_status)(counts)


@app.command()
def export(
    context: Context,
    file: Annotated[str | None, Argument(metavar="FILE", help="Default: standard output.", show_default=False)] = None,
    kind: Annotated[
        Literal["jsonl", "csv", "parquet"] | None, Option("--format", help="Default: by the file's suffix, or jsonl.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write all results as JSON Lines, CSV or Parquet."""
    to_stdout = file in (None, "-")
    if to_stdout and as_json and kind not in (None, "jsonl"):
        raise UsageError(f"With --json, standard output cannot hold {kind}. Name a file for it.")
    with opened(context.obj, bars=not to_stdout, prints=True) as earmark:
        count = earmark.export(file if file and not to_stdout else sys.stdout.buffer, kind)
    if not to_stdout:
        say(json.dumps({"file": file, "uploads": count}) if as_json else f"Wrote {count:,} records to {file}.")
