"""The commands that only read."""

import json
import sys
from datetime import datetime
from typing import Annotated, Literal

import typer
from typer import Argument, Context, Option

from earmark.cli import SOME_FAILED, tables
from earmark.cli.app import (
    DASHED_IDS,
    SOURCES_HELP,
    End,
    Ids,
    Json,
    Start,
    app,
    date_option,
    opened,
    print_all,
    span_of,
)
from earmark.cli.stages import AudioRoot
from earmark.cli.terminal import print_json, say
from earmark.errors import UsageError

QueryFile = Annotated[str | None, Argument(metavar="FILE", help="A media file or URL.", show_default=False)]
QueryId = Annotated[str | None, Option("--id", metavar="ID", help="A stored upload, in place of a file.")]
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
    file: QueryFile = None,
    upload_id: QueryId = None,
    text: Annotated[str | None, Option(metavar="WORDS", help="What is said or tagged, in place of a file.")] = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many uploads to give.")] = 10,
    start: Start = None,
    end: End = None,
    tag: Annotated[str | None, Option(metavar="CLASS", help="Only uploads with this tag.")] = None,
    topic: Annotated[str | None, Option(metavar="NAME", help="Only uploads with this topic.")] = None,
    since: Annotated[datetime | None, date_option("Only uploads ingested since, as in 2026-12-31.")] = None,
    until: Annotated[datetime | None, date_option("Only those ingested before.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Only those whose list says so. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find stored uploads that sound like a recording or a part of one, or by words."""
    from earmark.serving.search import columns_of

    span, columns = span_of(start, end), columns_of(where or [])
    with opened(context.obj) as earmark:
        hits = earmark.search(
            file, id=upload_id, text=text, k=k, span=span, tag=tag, topic=topic, since=since, until=until, where=columns
        )
    print_all(hits, as_json, tables.show_hits if text is None else tables.show_text_hits)


@app.command()
def matches(context: Context, file: QueryFile = None, upload_id: QueryId = None, as_json: Json = False) -> None:
    """Find stored uploads that contain the same recording."""
    with opened(context.obj) as earmark:
        found = earmark.matches(file, id=upload_id)
    print_all(found, as_json, tables.show_matches)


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
