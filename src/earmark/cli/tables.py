"""Records as tables and summaries, for people."""

from earmark.cli.layout import clock, counted, share, short, stretch, table, tally, when
from earmark.cli.reports import show_failures
from earmark.cli.terminal import say
from earmark.records import Hit, Match, Record, Rescored, Status, StoredLabel, TextHit, Topic, Version, VotedTopic

EVENTS_SHOWN = 6
STRETCHES_SHOWN = 3
UTTERANCES_SHOWN = 12


def show_records(records: list[Record], with_ids: bool = False) -> None:
    with_ids |= len({record.source for record in records}) < len(records)  # crops of one file
    columns = ("id", "source", "length", "tags", "events", "topics")
    table(columns[not with_ids :], (_record_row(record)[not with_ids :] for record in records))
    for record in records:
        if record.error:
            say(f"{record.error.kind}: {record.error.message}", "red")
        for topic in (topic for topic in record.topics if isinstance(topic, VotedTopic)):
            say(f"\n{short(record.source)}: {topic.topic} {topic.score:.2f}, by the votes of", "bold")
            rows = [(each.id, f"{each.similarity:.3f}", short(each.source)) for each in topic.neighbours]
            table(("id", "similarity", "source"), rows)
        if record.transcript:
            say(f"\nSaid in {short(record.source)}", "bold")
        for utterance in record.transcript[:UTTERANCES_SHOWN]:
            say(f"{stretch(utterance.start_s, utterance.end_s)}  {utterance.text}")
        if len(record.transcript) > UTTERANCES_SHOWN:
            say(f"and {len(record.transcript) - UTTERANCES_SHOWN:,} more (--json)")


def _record_row(record: Record) -> list[str | list[str]]:
    tags = [f"{tag.label} {tag.score:.2f}" for tag in record.tags]
    absent = record.status if record.status != "ok" else "no tags" if record.model else "not tagged yet"
    events = [f"{stretch(event.start_s, event.end_s)} {event.label}" for event in record.events]
    if len(events) > EVENTS_SHOWN:
        events[EVENTS_SHOWN - 1 :] = [f"and {len(events) - EVENTS_SHOWN + 1} more (--json)"]
    length = "" if record.error else clock(record.duration_s) + (" (partial)" if record.partial else "")
    topics = [line for topic in record.topics for line in _topic_lines(topic, with_times=len(record.topics) > 1)]
    return [record.id, short(record.source), length, tags or f"({absent})", events, topics]


def _topic_lines(topic: Topic, with_times: bool) -> list[str]:
    times = [f"  {stretch(each.start_s, each.end_s)}" for each in topic.stretches if with_times]
    return [
        f"{topic.topic} {topic.score:.2f}",
        *times[:STRETCHES_SHOWN],
        *["  and more"] * (len(times) > STRETCHES_SHOWN),
    ]


def show_text_hits(hits: list[TextHit]) -> None:
    if not hits:
        say("No stored upload says that or has it as a tag, of those that pass any filters.")
        return
    rows = [
        (
            f"{x.score:.3f}",
            x.id,
            stretch(x.start_s, x.end_s),
            short(x.source),
            [*x.tags, *([f'"{x.said}"'] if x.said else [])],
        )
        for x in hits
    ]
    table(("score", "id", "best part", "source", "tagged or said"), rows)


def show_hits(hits: list[Hit]) -> None:
    if not hits:
        say("No other stored upload passes the filters. `earmark labels` and `earmark topics list` give their names.")
        return
    rows = [(f"{hit.score:.3f}", hit.id, stretch(hit.start_s, hit.end_s), short(hit.source)) for hit in hits]
    table(("score", "id", "best part", "source"), rows)


def show_matches(matches: list[Match]) -> None:
    if not matches:
        say("No stored upload has this recording.")
        return
    rows = [
        (f"{x.score:.3f}", x.id, f"{x.offset_s:.2f}", stretch(x.start_s, x.end_s), short(x.source)) for x in matches
    ]
    table(("score", "id", "offset (s)", "shared part", "source"), rows)


def show_status(status: Status) -> None:
    say(f"Uploads:          {tally(status.uploads)}")
    say(f"Labelled:         {status.labeled:,}")
    say(f"Pseudo-labelled:  {status.pseudo_labeled:,}")
    say(f"Indexed:          {status.indexed:,}")
    if status.transcribed:
        say(f"Transcribed:      {status.transcribed:,}")
    say(f"Encoder:          {status.encoder or 'none'}")
    say(f"Model:            {status.model or 'none'}{' (pinned)' if status.pinned else ''}")
    say(f"Classes:          {', '.join(status.classes) or 'none'}")
    if status.stale:
        say(f"Stale:            {status.stale:,} tagged by an earlier model; `earmark rescore` updates them")
    if any(status.queue.values()):
        say(f"Queue:            {tally(status.queue)}")
    if status.unannounced:
        say(f"Unannounced:      {status.unannounced:,} items wait for the webhook")
    if status.held:
        say(f"On hold:          {status.held:,}")
    if status.expired:
        missed = f", of which search misses {status.unsearchable:,}" if status.unsearchable else ""
        say(f"Audio expired:    {status.expired:,}{missed}")
    if status.failures:
        say(f"Failures:         {tally(status.failures)}")
        show_failures(status.latest_failures, status.uploads["failed"])


def show_labels(labels: list[StoredLabel]) -> None:
    def row(label: StoredLabel) -> list[str]:
        times = "" if label.start_s is None or label.end_s is None else stretch(label.start_s, label.end_s)
        return [
            label.id,
            ("" if label.present else "not ") + label.label,
            times,
            short(label.source),
            short(label.origin),
        ]

    table(("id", "label", "when", "source", "stated by"), map(row, labels))


def show_rescored(result: Rescored) -> None:
    verb, change = ("Would rescore", "would change") if result.dry_run else ("Rescored", "changed")
    tags = (
        f"{verb} {counted(result.rescored, 'recording')} with {result.model}; the tags of {result.changed:,} {change}."
    )
    say(tags if result.model else "There is no recogniser, so only the rules for topics and phrases count.")
    if names := sorted(result.gained | result.lost):
        table(
            ("class", "gained", "lost"), [(x, str(result.gained.get(x, 0)), str(result.lost.get(x, 0))) for x in names]
        )
    if result.flagged:
        say(f"{'Would flag' if result.dry_run else 'Flagged'} {counted(result.flagged, 'item')} for `earmark queue`.")
    for note in result.notes:
        say(note, "yellow")


def show_versions(versions: list[Version]) -> None:
    def row(version: Version) -> list[str]:
        state = "pinned" if version.pinned else "live" if version.live else "refused" * (version.action == "refused")
        return [version.id, state, when(version.created_at), version.encoder, version.reason]

    table(("id", "state", "made (UTC)", "encoder", "decision"), map(row, versions))
    for version in (version for version in versions if version.live):
        say()
        say(f"{version.id}, on labelled recordings that it was not trained on", "bold")
        rows = [
            (name, f"{each.threshold:.2f}", str(each.recordings), share(each.precision), share(each.recall))
            for name, each in version.classes.items()
        ]
        table(("class", "threshold", "recordings", "precision", "recall"), rows)


def next_step(status: Status) -> str:
    if status.stale:
        return f"`earmark rescore` updates the {counted(status.stale, 'upload')} that an earlier model tagged."
    if status.model:
        return (
            "`earmark tag FILE` tags, `earmark search FILE` finds similar uploads, `earmark export` gives all results."
        )
    if status.indexed:
        return "`earmark search FILE` finds similar uploads. For tags, add labels with `earmark run --labeled SEED`."
    return "there is no sound in the home yet, so give `earmark run` some audio or video."
