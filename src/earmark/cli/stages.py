"""The commands that run jobs."""

import json
import shlex
from typing import Annotated

from typer import Argument, Context, Option

from earmark.cli import reports, tables
from earmark.cli.app import SOURCES_HELP, Json, app, finish, opened
from earmark.cli.preview import print_preview, show_preview
from earmark.cli.terminal import print_json, say

Sources = Annotated[list[str] | None, Argument(metavar="SOURCE", help=SOURCES_HELP, show_default=False)]
Labeled = Annotated[
    list[str] | None,
    Option(
        "--labeled",
        "--labelled",
        metavar="SOURCE",
        help="A list with a label column, or a folder with a sub-folder for each class. Repeatable.",
    ),
]
Holdout = Annotated[
    list[str] | None, Option(metavar="SOURCE", help="Labelled clips that judge new models and train none. Repeatable.")
]
AudioRoot = Annotated[
    str | None, Option(metavar="DIR", help="Find the files of lists in this folder, by name, whatever their suffix.")
]
RetryFailed = Annotated[bool, Option("--retry-failed", help="Also try the inputs that failed for good.")]


@app.command()
def run(
    context: Context,
    sources: Sources = None,
    labeled: Labeled = None,
    holdout: Holdout = None,
    audio_root: AudioRoot = None,
    retry_failed: RetryFailed = False,
    as_json: Json = False,
) -> None:
    """Ingest what is new, train if due, index and tag."""
    with opened(context.obj) as earmark:
        report = earmark.run(
            *sources or (),
            labeled=labeled or (),
            holdout=holdout or (),
            audio_root=audio_root,
            retry_failed=retry_failed,
        )
    finish(report, as_json, tables.next_step(earmark.status()))


@app.command()
def ingest(
    context: Context,
    sources: Sources = None,
    labeled: Labeled = None,
    holdout: Holdout = None,
    audio_root: AudioRoot = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show how the sources are understood, and store nothing.")
    ] = False,
    retry_failed: RetryFailed = False,
    as_json: Json = False,
) -> None:
    """Stage 1: decode, trim and store; read labels."""
    if dry_run:
        with opened(context.obj, bars=False) as earmark:
            preview = earmark.ingest(
                *sources or (), labeled=labeled or (), holdout=holdout or (), audio_root=audio_root, dry_run=True
            )
        (print_preview if as_json else show_preview)(preview)
        return
    with opened(context.obj) as earmark:
        report = earmark.ingest(
            *sources or (),
            labeled=labeled or (),
            holdout=holdout or (),
            audio_root=audio_root,
            retry_failed=retry_failed,
        )
    finish(report, as_json, "`earmark train` learns from the labels, or `earmark run` does all that is left.")


@app.command()
def train(
    context: Context,
    force: Annotated[bool, Option("--force", help="Train even if the labels have not changed.")] = False,
    as_json: Json = False,
) -> None:
    """Stage 2: train the teacher."""
    with opened(context.obj) as earmark:
        report = earmark.train(force=force)
    finish(report, as_json, "`earmark pseudo-label` labels the pool and retrains the student.")


@app.command()
def pseudo_label(context: Context, as_json: Json = False) -> None:
    """Stage 3: label the pool, then retrain the student."""
    with opened(context.obj) as earmark:
        report = earmark.pseudo_label()
    finish(report, as_json, "`earmark index` makes the newest student live and tags what is new.")


@app.command()
def index(
    context: Context,
    rebuild: Annotated[bool, Option("--rebuild", help="Make the index again from the stored vectors.")] = False,
    as_json: Json = False,
) -> None:
    """Stage 4: embed, fit the recogniser, tag and transcribe."""
    with opened(context.obj) as earmark:
        report = earmark.index(rebuild=rebuild)
    finish(report, as_json, tables.next_step(earmark.status()))


@app.command()
def fetch(context: Context, as_json: Json = False) -> None:
    """Download the pretrained models that the settings name."""
    from earmark.ssl import hub

    with opened(context.obj, bars=False, prints=True) as earmark:
        for name, folder in hub.fetch_all(earmark.settings).items():
            say(json.dumps({"model": name, "folder": str(folder)}) if as_json else f"{name} is in {folder}")


@app.command()
def demo(context: Context, as_json: Json = False) -> None:
    """Run the whole job on generated sounds."""
    from earmark import demo as generated

    home, sounds = generated.prepare(context.obj)
    say(f"These sounds are generated, not recorded: {', '.join(generated.SOUNDS)}.", "bold", stderr=as_json)
    with opened(home) as earmark:
        report = earmark.run(sounds.pool, labeled=sounds.seed)
        records = earmark.tag(sounds.new)
        hits = earmark.search(sounds.new / "siren.wav", k=5)
    if as_json:
        for result in (report, *records, *hits):
            print_json(result)
        return
    reports.show_report(report)
    say()
    say("Tags of new generated sounds", "bold")
    tables.show_records(records)
    say()
    say("Stored uploads most like the new siren", "bold")
    tables.show_hits(hits)
    say()
    command = f"earmark --home {shlex.quote(str(home))}"
    say(f"Next: review the sirens with `{command} token add me --role reviewer`, then `{command} serve`.")
    say("On your own audio: `earmark run UPLOADS --labeled SEED`, where SEED has a sub-folder of clips for each class.")
