"""Records as tables and summaries, for people."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.table import Table

from earmark.cli.terminal import console, plain, say
from earmark.records import (
    Evaluation,
    FailedUpload,
    Hit,
    Metrics,
    Record,
    Report,
    Rescored,
    Status,
    StoredLabel,
    Version,
    VotedTopic,
)

EVENTS_SHOWN = 6
NARROWEST = 72  # columns; in fewer, each cell gets a line


def _table(columns: Sequence[str], rows: Iterable[Sequence[str | list[str]]]) -> None:
    """A cell is a text, or a list of lines."""
    if console().width < NARROWEST:
        for row in rows:
            for column, cell in zip(columns, row, strict=True):
                say(f"{column}: {cell if isinstance(cell, str) else ', '.join(cell)}")
            say()
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(column, overflow="fold", no_wrap=column == "id")
    for row in rows:
        table.add_row(*("\n".join(map(plain, [cell] if isinstance(cell, str) else cell)) for cell in row))
    console().print(table)


def _short(source: str) -> str:
    return source.removeprefix(f"{Path.cwd()}/")


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


def show_records(records: list[Record], with_ids: bool = False) -> None:
    with_ids |= len({record.source for record in records}) < len(records)  # crops of one file
    columns = ("id", "source", "length", "tags", "events", "topics")
    _table(columns[not with_ids :], (_record_row(record)[not with_ids :] for record in records))
    for record in records:
        if record.error:
            say(f"{record.error.kind}: {record.error.message}", "red")
        for topic in (topic for topic in record.topics if isinstance(topic, VotedTopic)):
            say(f"\n{_short(record.source)}: {topic.topic} {topic.score:.2f}, by the votes of", "bold")
            rows = [(each.id, f"{each.similarity:.3f}", _short(each.source)) for each in topic.neighbours]
            _table(("id", "similarity", "source"), rows)


def _record_row(record: Record) -> list[str | list[str]]:
    tags = [f"{tag.label} {tag.score:.2f}" for tag in record.tags]
    absent = record.status if record.status != "ok" else "no tags" if record.model else "not tagged yet"
    events = [f"{_clock(event.start_s)}-{_clock(event.end_s)} {event.label}" for event in record.events]
    if len(events) > EVENTS_SHOWN:
        events[EVENTS_SHOWN - 1 :] = [f"and {len(events) - EVENTS_SHOWN + 1} more (--json)"]
    length = "" if record.error else _clock(record.duration_s) + (" (partial)" if record.partial else "")
    topics = [f"{topic.topic} {topic.score:.2f}" for topic in record.topics]
    return [record.id, _short(record.source), length, tags or f"({absent})", events, topics]


def show_hits(hits: list[Hit]) -> None:
    rows = [
        (f"{hit.score:.3f}", hit.id, f"{_clock(hit.start_s)}-{_clock(hit.end_s)}", _short(hit.source)) for hit in hits
    ]
    _table(("score", "id", "best part", "source"), rows)


def show_status(status: Status) -> None:
    say(f"Uploads:          {_tally(status.uploads)}")
    say(f"Labelled:         {status.labeled:,}")
    say(f"Pseudo-labelled:  {status.pseudo_labeled:,}")
    say(f"Indexed:          {status.indexed:,}")
    say(f"Encoder:          {status.encoder or 'none'}")
    say(f"Model:            {status.model or 'none'}{' (pinned)' if status.pinned else ''}")
    say(f"Classes:          {', '.join(status.classes) or 'none'}")
    if status.stale:
        say(f"Stale:            {status.stale:,} tagged by an earlier model; `earmark rescore` updates them")
    if status.failures:
        say(f"Failures:         {_tally(status.failures)}")
        _show_failures(status.latest_failures, status.uploads["failed"])


def _show_failures(failures: list[FailedUpload], total: int) -> None:
    for failure in failures:
        say(f"  {failure.id}  {failure.error.kind}: {failure.error.message}", "red")
    if total > len(failures):
        say(f"  and {total - len(failures):,} more, which `earmark export` lists")


def show_report(report: Report) -> None:
    if not report.did_work:
        say(f"Nothing new: {_count(report.unchanged, 'input')} unchanged." if report.unchanged else "Nothing new.")
    elif report.ingested:
        unchanged = f"; {report.unchanged:,} unchanged" if report.unchanged else ""
        say(f"Ingested {_count(sum(report.ingested.values()), 'input')}: {_tally(report.ingested)}{unchanged}.")
        _show_failures(report.first_failures, report.ingested.get("failed", 0))
    lines = [
        report.labels_changed and "Stored the labels.",
        report.teacher and f"Trained {report.teacher}.",
        report.pool_heard and f"Pseudo-labelled {report.pseudo_labeled:,} of {_count(report.pool_heard, 'recording')}.",
        report.encoder and f"Made {report.encoder}.",
        report.indexed and f"Indexed {_count(report.indexed, 'recording')}.",
        report.recogniser and f"{report.recogniser} is now live.",
        report.tagged and f"Tagged {_count(report.tagged, 'recording')}.",
        report.did_work and f"Took {sum(report.seconds.values()):.0f} s.",
    ]
    for line in filter(None, lines):
        say(str(line))
    for note in report.notes:
        say(note, "yellow")


def show_labels(labels: list[StoredLabel]) -> None:
    def row(label: StoredLabel) -> list[str]:
        when = "" if label.start_s is None or label.end_s is None else f"{_clock(label.start_s)}-{_clock(label.end_s)}"
        return [
            label.id,
            ("" if label.present else "not ") + label.label,
            when,
            _short(label.source),
            _short(label.origin),
        ]

    _table(("id", "label", "when", "source", "stated by"), map(row, labels))


def show_rescored(result: Rescored) -> None:
    verb, change = ("Would rescore", "would change") if result.dry_run else ("Rescored", "changed")
    say(f"{verb} {_count(result.rescored, 'recording')} with {result.model}; the tags of {result.changed:,} {change}.")
    if names := sorted(result.gained | result.lost):
        _table(
            ("class", "gained", "lost"), [(x, str(result.gained.get(x, 0)), str(result.lost.get(x, 0))) for x in names]
        )
    for note in result.notes:
        say(note, "yellow")


def show_versions(versions: list[Version]) -> None:
    def share(value: float | None) -> str:
        return "" if value is None else f"{value:.0%}"

    def row(version: Version) -> list[str]:
        state = "pinned" if version.pinned else "live" if version.live else "refused" * (version.action == "refused")
        return [version.id, state, version.created_at[:16].replace("T", " "), version.encoder, version.reason]

    _table(("id", "state", "made (UTC)", "encoder", "decision"), map(row, versions))
    for version in (version for version in versions if version.live):
        say()
        say(f"{version.id}, on labelled recordings that it was not trained on", "bold")
        rows = [
            (name, f"{each.threshold:.2f}", str(each.recordings), share(each.precision), share(each.recall))
            for name, each in version.classes.items()
        ]
        _table(("class", "threshold", "recordings", "precision", "recall"), rows)


def next_step(status: Status) -> str:
    if status.stale:
        return f"`earmark rescore` updates the {_count(status.stale, 'upload')} that an earlier model tagged."
    if status.model:
        return (
            "`earmark tag FILE` tags, `earmark search FILE` finds similar uploads, `earmark export` gives all results."
        )
    if status.indexed:
        return "`earmark search FILE` finds similar uploads. For tags, add labels with `earmark run --labeled SEED`."
    return "there is no sound in the home yet, so give `earmark run` some audio or video."


def show_evaluation(evaluation: Evaluation) -> None:
    def figures(metrics: Metrics, alone: Metrics | None) -> list[str]:
        cells = [f"{100 * getattr(metrics, name):.1f}" for name in Metrics.__dataclass_fields__]
        return cells + ([f"{100 * alone.accuracy:.1f}"] if alone else [])

    alone = evaluation.labels_only
    rows = [[x.fold, str(x.labeled), str(x.pool), str(x.tested), *figures(x, x.labels_only)] for x in evaluation.folds]
    rows.append(["all", "", "", str(sum(fold.tested for fold in evaluation.folds)), *figures(evaluation, alone)])
    columns = ["fold", "labels", "pool", "tested", "accuracy", "mAP@3", "mAP", "precision", "recall", "F1"]
    _table(columns + ["labels only"] * bool(alone), rows)
    say("Figures are percentages. Precision, recall and F1 are of the tags, averaged over the classes.")
    say(f"Accuracy is {100 * evaluation.accuracy:.1f}, with a deviation of {100 * evaluation.accuracy_sd:.1f}.")
    if alone:
        best = f"{100 * alone.accuracy:.1f} at best ({alone.method})"
        say(f"Without the pool it is {best}, with a deviation of {100 * alone.accuracy_sd:.1f}.")
    for name, other in (("The teacher", evaluation.teacher), ("A linear probe on its frames", evaluation.linear_probe)):
        say(f"{name} has an accuracy of {100 * other.accuracy:.1f} and a mAP of {100 * other.map:.1f}.")
