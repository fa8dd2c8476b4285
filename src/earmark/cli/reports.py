"""What jobs and takedowns did, for people."""

from collections.abc import Callable
from typing import Any

from earmark.cli.layout import counted, short, table, tally, when
from earmark.cli.terminal import say
from earmark.records import Deletion, FailedUpload, Hold, Report, Run, Takedown

RATES_SHOWN = 15


def show_failures(failures: list[FailedUpload], total: int) -> None:
    for failure in failures:
        say(f"  {failure.id}  {failure.error.kind}: {failure.error.message}", "red")
    if total > len(failures):
        say(f"  and {total - len(failures):,} more, which `earmark export` lists")


def show_report(report: Report) -> None:
    if not report.did_work:
        say(f"Nothing new: {counted(report.unchanged, 'input')} unchanged." if report.unchanged else "Nothing new.")
    elif report.ingested:
        unchanged = f"; {report.unchanged:,} unchanged" if report.unchanged else ""
        say(f"Ingested {counted(sum(report.ingested.values()), 'input')}: {tally(report.ingested)}{unchanged}.")
        show_failures(report.first_failures, report.ingested.get("failed", 0))
    lines = [
        report.failed_again and f"Tried again, and failed again: {counted(report.failed_again, 'input')}.",
        report.failures and f"Failures by kind: {tally(report.failures)}.",
        report.labels_changed and "Stored the labels.",
        report.teacher and f"Trained {report.teacher}.",
        report.pool_heard
        and f"Pseudo-labelled {report.pseudo_labeled:,} of {counted(report.pool_heard, 'recording')}.",
        report.encoder and f"Made {report.encoder}.",
        report.rebuilt_index and "Rebuilt the index from the stored vectors.",
        report.indexed and f"Indexed {counted(report.indexed, 'recording')}.",
        report.recogniser and f"{report.recogniser} is now live.",
        report.tagged and f"Tagged {counted(report.tagged, 'recording')}.",
        report.fingerprinted > report.indexed and f"Fingerprinted {counted(report.fingerprinted, 'recording')}.",
        report.heard_for_speech
        and f"Transcribed speech in {report.transcribed:,} of {counted(report.heard_for_speech, 'recording')}.",
        report.flagged and f"Flagged {counted(report.flagged, 'item')} for `earmark queue`.",
        report.expired_audio and f"The audio of {counted(report.expired_audio, 'recording')} expired.",
        report.expired_models and f"Expired: {', '.join(report.expired_models)}.",
        report.did_work and f"Took {sum(report.seconds.values()):.0f} s: {_by_stage(report)}.",
    ]
    for line in filter(None, lines):
        say(str(line))
    if any(each.usual is not None for each in report.tag_rates.values()):
        _show_tag_rates(report)
    for trend in report.topics:
        news = "is new" if trend.is_new else "is growing"
        say(f'Topic {trend.id}, "{trend.topic}", {news}: {trend.added:,} added, {trend.size:,} in all.', "bold")
    for note in report.notes:
        say(note, "yellow")


def _by_stage(report: Report) -> str:
    return ", ".join(f"{stage.replace('_', '-')} {seconds:.0f}" for stage, seconds in report.seconds.items())


def _show_tag_rates(report: Report) -> None:
    rates = sorted(report.tag_rates.items(), key=lambda pair: (not pair[1].is_unusual, -pair[1].tagged, pair[0]))
    rows = [
        (name, f"{each.tagged:,}", f"{each.rate:.1%}", "" if each.usual is None else f"{each.usual:.1%}")
        for name, each in rates[:RATES_SHOWN]
    ]
    table(("tag", "new recordings", "rate", "earlier runs"), rows)


def show_runs(runs: list[Run]) -> None:
    def row(run: Run) -> list[str]:
        report = run.report
        figures = [tally(report.ingested), f"{report.tagged:,}", f"{sum(report.seconds.values()):.0f}"]
        return [when(run.started_at), run.command, run.outcome, *figures, run.error or ""]

    table(("started (UTC)", "command", "outcome", "ingested", "tagged", "seconds", "error"), map(row, runs))
    for run in [run for run in runs if run.command == "run" and run.outcome == "done"][-1:]:
        say()
        say(f"The run of {when(run.started_at)}", "bold")
        show_report(run.report)


def show_deletion(deletion: Deletion) -> None:
    if deletion.deleted or not deletion.kept_out:
        say(f"Deleted {', '.join(deletion.deleted)}." if deletion.deleted else "That was already deleted.")
    for source in deletion.kept_out:
        say(f"No upload has the source {source}. Later runs leave it out.", "yellow")
    if deletion.blocked:
        say("A fingerprint is kept, and copies are queued for review. `earmark blocks` lists those that are kept.")
    if deletion.unblocked:
        say(f"No longer blocked, as only --block keeps a fingerprint: {', '.join(deletion.unblocked)}.", "yellow")
    if not deletion.erased:
        say("A job is running. No query finds it now, and that job takes it off the disk when it ends.", "yellow")
    if deletion.copies:
        say(
            "These uploads still have the same sound. Delete them too, by id or with --all-copies:",
            "yellow",
        )
        table(("id", "source"), [(copy.id, short(copy.source)) for copy in deletion.copies])
    if deletion.models:
        say(f"Trained on it: {', '.join(deletion.models)}.")
        say("`earmark train --force`, then `earmark run`, trains new ones from what the home still has.")


def show_takedowns(takedowns: list[Takedown]) -> None:
    table(("id", "deleted (UTC)", "source"), [(x.id, when(x.deleted_at), short(x.source)) for x in takedowns])


def show_holds(holds: list[Hold]) -> None:
    table(
        ("id", "since (UTC)", "reason", "source"), [(x.id, when(x.held_at), x.reason, short(x.source)) for x in holds]
    )


def saying(template: str, otherwise: str = "") -> Callable[[list[Any]], None]:
    """A line for each record."""

    def show(records: list[Any]) -> None:
        for line in [template.format(id=record.id) for record in records] or [otherwise]:
            say(line)

    return show
