"""What a decision says of classes. It answers the question that its item asked, and nothing more."""

from sqlalchemy import Connection

from earmark.errors import UsageError
from earmark.records.moderation import Decision, Finding, QueueItem
from earmark.records.stored import NO_CLASS, Label
from earmark.store import label_edits
from earmark.times import Span, Timeline


def of_decision(db: Connection, item: QueueItem, decision: Decision, names: list[str], span: Span) -> list[Finding]:
    if bool(names) != (decision == "relabel"):
        raise UsageError(f'A relabel, and no other decision, names the classes that are heard, or "{NO_CLASS}".')
    if decision in ("unsure", "undo"):
        return []
    suggested = label_edits.spelt(db, [item.label]) if item.label else []
    needs_class = (item.kind, decision) in (("audit", "confirm"), ("labelling", "confirm"), ("labelling", "reject"))
    if needs_class and not suggested:
        raise UsageError(f"Item {item.id} suggests no class to {decision}. Relabel it with what is heard.")
    present = suggested if decision == "confirm" else class_names(db, names)
    if present == [NO_CLASS]:
        return [Finding(NO_CLASS, True, span.start_s, span.end_s)]
    asked = suggested if (item.kind, decision) == ("labelling", "reject") else asked_about(db, item)
    absent = [Finding(name, False, span.start_s, span.end_s) for name in asked if name not in present]
    return absent + [Finding(name, True, span.start_s, span.end_s) for name in present]


def asked_about(db: Connection, item: QueueItem) -> list[str]:
    """A rule's item asks for its class, an audit for those that it names, and a clip for labelling for all classes."""
    if item.kind == "audit":
        return label_edits.spelt(db, item.asks)
    if item.kind == "labelling":
        return sorted(label_edits.class_names(db))
    return label_edits.spelt(db, [item.label]) if item.label else []


def class_names(db: Connection, names: list[str]) -> list[str]:
    given = label_edits.classes_in(names)
    return given if given == [NO_CLASS] else sorted(set(label_edits.spelt(db, given)))


def as_label(finding: Finding, timeline: Timeline) -> Label:
    span = label_edits.part_of(timeline, Span(finding.start_s, finding.end_s))
    return Label(None, False, span) if finding.label == NO_CLASS else Label(finding.label, finding.present, span)
