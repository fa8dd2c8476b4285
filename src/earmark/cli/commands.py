"""The commands, each a thin layer over the Python API."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Context, Option

from earmark.cli import FAILED, SOME_FAILED, tables
from earmark.cli.terminal import complain, print_json, progress_shown, say
from earmark.errors import UsageError
from earmark.records import Report

if TYPE_CHECKING:
    from earmark.api import Earmark

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_SOURCES = "Media files, folders, lists or URLs."
Sources = Annotated[list[str] | None, Argument(metavar="[SOURCE]...", help=_SOURCES, show_default=False)]
Labeled = Annotated[
    list[str] | None,
    Option(
        metavar="SOURCE", help="A list with a label column, or a folder with a sub-folder for each class. Repeatable."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines alone.")]
Neighbours = Annotated[bool, Option("--neighbours", help="Show which uploads voted for each topic.")]


@app.callback()
def _options(
    context: Context,
    home: Annotated[
        str | None,
        Option(metavar="DIR", help="The folder that holds everything. Default: EARMARK_HOME, or ./earmark-home."),
    ] = None,
) -> None:
    """Tags, searches and groups the sound of uploads, learning from a few labels and many unlabelled clips."""
    context.obj = home


@contextmanager
def _earmark(home: str | Path | None, bars: bool = True) -> Iterator["Earmark"]:
    from earmark.api import Earmark

    with progress_shown(bars) as progress:
        yield Earmark(home, progress=progress)


def _finish(report: Report, as_json: bool, next_step: str) -> None:
    if as_json:
        print_json(report)
    else:
        tables.show_report(report)
        say(f"Next: {next_step}")
    if report.mostly_failed:
        complain(f"More than half of the new inputs failed. The first: {report.first_failures[0].error.message}")
        raise typer.Exit(FAILED)


@app.command()
def run(context: Context, sources: Sources = None, labeled: Labeled = None, as_json: Json = False) -> None:
    """Ingest what is new, train if due, index and tag."""
    with _earmark(context.obj) as earmark:
        report = earmark.run(*sources or (), labeled=labeled or ())
    _finish(report, as_json, tables.next_step(earmark.status()))


@app.command()
def ingest(context: Context, sources: Sources = None, labeled: Labeled = None, as_json: Json = False) -> None:
    """Stage 1: decode, trim and store; read labels."""
    with _earmark(context.obj) as earmark:
        report = earmark.ingest(*sources or (), labeled=labeled or ())
    _finish(report, as_json, "`earmark train` learns from the labels, or `earmark run` does all that is left.")


@app.command()
def train(
    context: Context,
    force: Annotated[bool, Option("--force", help="Train even if the labels have not changed.")] = False,
    as_json: Json = False,
) -> None:
    """Stage 2: train the teacher."""
    with _earmark(context.obj) as earmark:
        report = earmark.train(force=force)
    _finish(report, as_json, "`earmark pseudo-label` labels the pool and retrains the student.")


@app.command()
def pseudo_label(context: Context, as_json: Json = False) -> None:
    """Stage 3: label the pool, then retrain the student."""
    with _earmark(context.obj) as earmark:
        report = earmark.pseudo_label()
    _finish(report, as_json, "`earmark index` makes the newest student live and tags what is new.")


@app.command()
def index(
    context: Context,
    rebuild: Annotated[bool, Option("--rebuild", help="Make the index again from the stored vectors.")] = False,
    as_json: Json = False,
) -> None:
    """Stage 4: embed, fit the recogniser and tag."""
    with _earmark(context.obj) as earmark:
        report = earmark.index(rebuild=rebuild)
    _finish(report, as_json, tables.next_step(earmark.status()))


@app.command()
def tag(
    context: Context,
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=_SOURCES)],
    neighbours: Neighbours = False,
    as_json: Json = False,
) -> None:
    """Tag with the live model, storing nothing."""
    kept, statuses = [], set()
    with _earmark(context.obj, bars=not (as_json and sys.stdout.isatty())) as earmark:
        for record in earmark.iter_tags(sources, neighbours=neighbours):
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
    file: Annotated[str | None, Argument(metavar="[FILE]", help="A media file or URL.", show_default=False)] = None,
    upload_id: Annotated[str | None, Option("--id", metavar="ID", help="A stored upload, in place of a file.")] = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many uploads to give.")] = 10,
    as_json: Json = False,
) -> None:
    """Find stored uploads that sound similar."""
    with _earmark(context.obj) as earmark:
        hits = earmark.search(file, id=upload_id, k=k)
    if not as_json:
        tables.show_hits(hits)
    for hit in hits if as_json else ():
        print_json(hit)


@app.command(context_settings={"ignore_unknown_options": True})  # YouTube's ids may begin with a dash
def show(
    context: Context,
    ids: Annotated[list[str], Argument(metavar="ID...", help="Uploads' ids, or their sources.")],
    neighbours: Neighbours = False,
    as_json: Json = False,
) -> None:
    """Show stored uploads' records."""
    with _earmark(context.obj) as earmark:
        records = earmark.show(*ids, neighbours=neighbours)
    if not as_json:
        tables.show_records(records, with_ids=True)
    for record in records if as_json else ():
        print_json(record)


@app.command()
def status(context: Context, as_json: Json = False) -> None:
    """Show counts, failures and the live model."""
    with _earmark(context.obj) as earmark:
        counts = earmark.status()
    (print_json if as_json else tables.show_status)(counts)


@app.command()
def export(
    context: Context,
    file: Annotated[
        str | None, Argument(metavar="[FILE]", help="Default: standard output.", show_default=False)
    ] = None,
    kind: Annotated[
        Literal["jsonl", "csv", "parquet"] | None, Option("--format", help="Default: by the file's suffix, or jsonl.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write all results as JSON Lines, CSV or Parquet."""
    to_stdout = file in (None, "-")
    if to_stdout and as_json and kind not in (None, "jsonl"):
        raise UsageError(f"With --json, standard output cannot hold {kind}. Name a file for it.")
    with _earmark(context.obj, bars=not to_stdout) as earmark:
        count = earmark.export(file if file and not to_stdout else sys.stdout.buffer, kind)
    if not to_stdout:
        say(json.dumps({"file": file, "uploads": count}) if as_json else f"Wrote {count:,} records to {file}.")


@app.command()
def evaluate(
    context: Context,
    source: Annotated[str, Argument(metavar="SOURCE", help="A labelled list or folder.")],
    labels_per_class: Annotated[
        int | None, Option(metavar="N", help="Keep N labels a class; other training clips become the pool.")
    ] = None,
    test_folds: Annotated[str, Option(metavar="A,B", help="Test on these folds alone.", show_default=False)] = "",
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write the figures to this JSON file.")] = None,
    as_json: Json = False,
) -> None:
    """Cross-validate, leaving the home as it was."""
    if report and not (report.suffix.lower() == ".json" and report.parent.is_dir()):
        raise UsageError(f"The report is a .json file in a folder that exists; got {report}.")
    with _earmark(context.obj) as earmark:
        folds = test_folds.replace(",", " ").split()
        evaluation = earmark.evaluate(source, labels_per_class=labels_per_class, test_folds=folds)
    (print_json if as_json else tables.show_evaluation)(evaluation)
    if report:
        report.write_text(json.dumps(asdict(evaluation), indent=2) + "\n")


@app.command()
def fetch(context: Context, as_json: Json = False) -> None:
    """Download the pretrained models that the settings name."""
    from earmark.ssl import hub

    with _earmark(context.obj, bars=False) as earmark:
        for name, folder in hub.fetch([*earmark.settings.backbone, earmark.settings.trunk]).items():
            say(json.dumps({"model": name, "folder": str(folder)}) if as_json else f"{name} is in {folder}")


@app.command()
def demo(context: Context, as_json: Json = False) -> None:
    """Run the whole job on generated sounds."""
    from earmark import demo as generated

    home, sounds = generated.prepare(context.obj)
    say(f"These sounds are generated, not recorded: {', '.join(generated.SOUNDS)}.", "bold", stderr=as_json)
    with _earmark(home) as earmark:
        report = earmark.run(sounds.pool, labeled=sounds.seed)
        records = earmark.tag(sounds.new)
        hits = earmark.search(sounds.new / "siren.wav", k=5)
    if as_json:
        for result in (report, *records, *hits):
            print_json(result)
        return
    tables.show_report(report)
    say()
    say("Tags of new generated sounds", "bold")
    tables.show_records(records)
    say()
    say("Stored uploads most like the new siren", "bold")
    tables.show_hits(hits)
    say()
    say(f"Next: look around with `earmark --home {shlex.quote(str(home))} status`, or start on your own audio with")
    say("`earmark run UPLOADS --labeled SEED`, where SEED has a sub-folder of clips for each class.")
