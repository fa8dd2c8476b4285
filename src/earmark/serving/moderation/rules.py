"""Which uploads the rules for tags flag, and which of the others are audited."""

import hashlib
from collections.abc import Iterator

from sqlalchemy import Connection

from earmark.records import Event
from earmark.records.moderation import QueueItem
from earmark.serving.moderation.listener import Listener, clip_around
from earmark.serving.topics.lookup import live_model
from earmark.settings import Settings
from earmark.settings.moderation import Rule
from earmark.store import clusters, label_edits, labels, models
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.given_topics import key_of
from earmark.store.labels import LabelSet
from earmark.store.queue import Flag
from earmark.store.scores import Heard
from earmark.times import Span

CONTEXT_S = 5.0  # on either side of a stretch, which the page shows with it


def with_classes(db: Connection, settings: Settings) -> list[tuple[Rule, str]]:
    """Each rule that names a tag, with that under today's name and spelling."""
    rules = [rule for rule in settings.rules if rule.tag]
    return list(zip(rules, label_edits.spelt(db, [rule.tag or "" for rule in rules]) if rules else [], strict=True))


def why_idle(db: Connection, settings: Settings) -> dict[str, str]:
    """By name, the rules that cannot fire."""
    classes, lookup = models.live_classes(db), live_model(db, "topics")
    topics = {key_of(name) for choice in lookup.facts["choices"] for name in choice} if lookup else set()
    idle = {
        x.name: f'the live model has no class "{tag}"' for x, tag in with_classes(db, settings) if tag not in classes
    }
    for rule in settings.rules:
        if rule.topic and key_of(clusters.todays_name(db, rule.topic)) not in topics:
            idle[rule.name] = f'no topic "{rule.topic}" is voted on'
        if rule.phrase and not settings.speech:
            idle[rule.name] = "speech is off, so new uploads have no transcript"
    return idle


class Rules:
    def __init__(self, db: Connection, files: Files, settings: Settings) -> None:
        self._rules = with_classes(db, settings)
        self._audit_share = settings.queue.audit_share
        self._new_name = labels.new_names(db)
        self._names = {  # by which stored scores may know each rule's class
            label: sorted(name for name in {label, *self._new_name} if self._new_name.get(name, name) == label)
            for _, label in self._rules
        }
        self._listener = Listener(db, files)

    def flags(
        self, upload_id: str, content: Content, heard: Heard, stated: LabelSet, reviewed: list[QueueItem]
    ) -> Iterator[Flag]:
        """One for each rule that fires, at its strongest event. A rejection clears only what the reviewer heard."""
        for rule, label in self._rules:
            names = (name for name in self._names[label] if name in heard.scores)
            if not (events := [event for name in names for event in self._events(rule, name, content, heard)]):
                continue
            said = [item.verdict.labels for item in reviewed if item.rule == rule.name and item.verdict]
            stretches = [each for labels_of_item in said for each in labels_of_item]
            if any(each.present and self._new_name.get(each.label, each.label) == label for each in stretches):
                continue
            cleared = [Span(each.start_s - CONTEXT_S, each.end_s + CONTEXT_S) for each in stretches]
            found = [
                (min(event.score, heard.scores[event.label]), event)
                for event in events
                if round((span := Span(event.start_s, event.end_s)).length_s, 3) >= rule.min_duration_s
                and not any(span.overlap_s(other) for other in cleared)
                and (content.id not in stated.statements or stated.targets(content.id, [span], [label])[0, 0] != 0)
            ]
            if found:
                score, event = max(found, key=lambda pair: (pair[0], pair[1].score))
                yield Flag(
                    upload_id=upload_id,
                    content_key=content.key,
                    kind="rule",
                    start_s=event.start_s,
                    end_s=event.end_s,
                    reason=_reason(rule, label, score, event, len(found), len(said)),
                    rule=rule.name,
                    label=label,
                    score=round(score, 4),
                    severity=rule.severity,
                    model=heard.model,
                    state="shadow" if rule.shadow else "overflow",
                    part=len(said),
                )

    def audit(self, upload_id: str, content: Content, heard: Heard) -> Flag | None:
        """For an upload that nothing flagged. A hash draws the sample, so screening again draws the same."""
        draw = int.from_bytes(hashlib.sha256(f"{upload_id} {content.key}".encode()).digest()[:6]) / 2**48
        if draw >= self._audit_share or not (recogniser := self._listener.recogniser):
            return None
        wanted = {label for _, label in self._rules}
        columns = [n for n, name in enumerate(recogniser.classes) if self._new_name.get(name, name) in wanted]
        if not columns or (windows := self._listener.windows(content)) is None:
            return None
        _, span = clip_around(content, recogniser.svm.margins(windows)[:, columns].max(axis=1))
        return Flag(
            upload_id=upload_id,
            content_key=content.key,
            kind="audit",
            start_s=span.start_s,
            end_s=span.end_s,
            reason=f"A random check of what no rule flagged. Is any of these heard: {', '.join(sorted(wanted))}?",
            model=heard.model,
            asks=tuple(sorted(wanted)),
            weight=1 / self._audit_share,
        )

    def _events(self, rule: Rule, name: str, content: Content, heard: Heard) -> list[Event]:
        events = [event for event in heard.events if event.label == name]
        if rule.threshold is None:
            return events
        if heard.scores[name] < rule.threshold:
            return []
        recogniser = self._listener.recogniser
        # Below the class's own threshold, no events are stored.
        if not events and recogniser and name in recogniser.classes:
            windows = self._listener.windows(content)
            events = [] if windows is None else recogniser.events_from(name, rule.threshold, windows, content.timeline)
        return [event for event in events if event.score >= round(rule.threshold, 4)]


def _reason(rule: Rule, label: str, score: float, event: Event, count: int, rejected: int) -> str:
    least_score = f", over {rule.threshold:g}" if rule.threshold else ""
    least_length = f" (at least {rule.min_duration_s:g})" if rule.min_duration_s else ""
    heard = f"{label} is heard for {event.end_s - event.start_s:.1f} s{least_length} with a score of {score:.2f}"
    others = f" It is the strongest of {count} events." if count > 1 else ""
    others += f" Earlier events that were rejected: {rejected}." if rejected else ""
    return f'Rule "{rule.name}": {heard}{least_score}.{others}'
