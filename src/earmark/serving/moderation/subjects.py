"""Which uploads the rules for topics and phrases flag."""

from collections.abc import Iterator

from sqlalchemy import Connection

from earmark.records import Stretch
from earmark.records.moderation import QueueItem
from earmark.serving.speech.phrases import occurrences
from earmark.serving.topics.electorate import awaiting_words
from earmark.serving.topics.lookup import TopicLookup, live_model
from earmark.settings.moderation import Rule
from earmark.store import clusters, models, transcripts
from earmark.store.contents import Content
from earmark.store.given_topics import key_of
from earmark.store.home import Home
from earmark.store.queue import Flag
from earmark.times import Span


class SubjectRules:
    """For some contents. A topic is not judged by sound alone while its words are still to come."""

    def __init__(self, db: Connection, home: Home, content_ids: set[int]) -> None:
        self._rules = [rule for rule in home.settings.rules if not rule.tag]
        self._topic_of = {x.name: key_of(clusters.todays_name(db, x.topic)) for x in self._rules if x.topic}
        self._said = transcripts.load(db, home.files, content_ids if self._rules else ())
        self._topics, self._model = {}, None
        if any(rule.topic for rule in self._rules) and (lookup := TopicLookup.live(db, home.files)):
            ready = content_ids - awaiting_words(db, home, list(content_ids))
            self._topics, self._model = lookup.of_stored(db, home.files, ready, self._said), lookup.model.id

    def flags(self, upload_id: str, content: Content, reviewed: list[QueueItem]) -> Iterator[Flag]:
        """One for each rule that fires. An item outlives a takedown, so its reason quotes nothing that was said."""
        for rule in self._rules:
            judged = [item for item in reviewed if item.rule == rule.name and item.verdict]
            if any(item.verdict and item.verdict.decision == "confirm" for item in judged):
                continue
            cleared = [Span(item.start_s, item.end_s) for item in judged]
            found = [
                each
                for each in self._stretches(rule, content)
                if (span := Span(each.start_s, each.end_s)).length_s >= rule.min_duration_s
                and each.score >= (rule.threshold or 0)
                and not any(span.overlap_s(other) for other in cleared)
            ]
            if found:
                best = max(found, key=lambda each: each.score)
                yield Flag(
                    upload_id=upload_id,
                    content_key=content.key,
                    kind="rule",
                    start_s=best.start_s,
                    end_s=best.end_s,
                    reason=_reason(rule, best, len(found)),
                    rule=rule.name,
                    score=best.score,
                    severity=rule.severity,
                    model=self._model if rule.topic else None,
                    state="shadow" if rule.shadow else "overflow",
                    part=len(judged),
                )

    def _stretches(self, rule: Rule, content: Content) -> list[Stretch]:
        if rule.phrase:
            runs = occurrences(transcripts.words_of(rule.phrase), self._said.get(content.id, []))
            return [Stretch(run[0].start_s, run[-1].end_s, 1.0) for run in runs]
        topics = [x for x in self._topics.get(content.id, []) if key_of(x.topic) == self._topic_of[rule.name]]
        return [each for topic in topics for each in topic.stretches]


def lacks_lookup(db: Connection, home: Home) -> bool:
    """Whether a topic's rule must wait, as a new model has gone live and the lookup has yet to be fitted to it."""
    has_rule = any(rule.topic for rule in home.settings.rules)
    return has_rule and models.in_role(db, "topics") != live_model(db, "topics")


def _reason(rule: Rule, best: Stretch, count: int) -> str:
    if rule.phrase:
        return f'Rule "{rule.name}": the transcript has "{rule.phrase}"{f" {count} times" if count > 1 else ""}.'
    length_s = best.end_s - best.start_s
    return f'Rule "{rule.name}": {length_s:.0f} s are about {rule.topic}, with {best.score:.0%} of the vote.'
