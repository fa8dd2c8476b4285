"""Who states topics: uploads that were given one and adopted clusters; or else all clusters; or else labels."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from earmark.records.stored import NO_CLASS
from earmark.records.topics import TopicKind
from earmark.store import clusters, contents, given_topics, labels, models, outputs, schema, transcripts
from earmark.store.given_topics import key_of
from earmark.store.home import Home
from earmark.store.models import Role

MOST_STATED = 3000  # uploads, shared evenly among the topics
MOST_POOL = 2000
MOST_CHOICES = 1000  # topics, or sets of them that were given together
ADOPTED = 30  # typical members that speak for an adopted cluster beside given topics
REFIT_GROWTH = 1.1  # of the pool


@dataclass(frozen=True)
class Electorate:
    kind: TopicKind
    stated: dict[int, tuple[str, ...]]  # by content
    pool: list[int]
    left_out: int  # choices past the limit
    digest: str  # of all that a fit would read


def electorate(db: Connection, home: Home, role: Role) -> Electorate | None:
    if (encoder := models.in_role(db, "encoder")) is None:
        return None
    kind, members = statements(db, [x.topic for x in home.settings.rules if x.topic], role == "clusters")
    indexed = outputs.contents_of(db, encoder.id, among={key for own in members.values() for key in own})
    topics = defaultdict(set)
    for topic, own in members.items():
        for key in indexed.intersection(own):
            topics[key].add(topic)
    if not topics:
        return None
    stated = {key: tuple(sorted(x for x in own if key_of(x) != NO_CLASS)) for key, own in sorted(topics.items())}
    sizes = Counter(stated.values())
    kept = dict(sizes.most_common(MOST_CHOICES))
    pool = [key for key in contents.sample(db, encoder.id, MOST_POOL) if key not in stated]

    recogniser, sentences = models.in_role(db, "recogniser"), models.in_role(db, "sentences")
    read = [encoder.id, recogniser and recogniser.id, kind, list(stated.items()), _step(len(pool))]
    if sentences and home.settings.speech:
        understood = (len(outputs.contents_of(db, sentences.id, among=each)) for each in (stated, pool))
        read += [sentences.id, next(understood), _step(next(understood))]
    digest = hashlib.sha256(json.dumps(read).encode()).hexdigest()[:16]
    return Electorate(
        kind, {key: own for key, own in stated.items() if own in kept}, pool, len(sizes) - len(kept), digest
    )


def statements(
    db: Connection, ruled: Iterable[str] = (), clusters_only: bool = False
) -> tuple[TopicKind, dict[str, list[int]]]:
    """The contents that state each topic. A cluster that a rule names counts as adopted."""
    found = clusters.listed(db)
    given = {} if clusters_only else given_topics.listed(db, with_none=True)
    if given.keys() - {NO_CLASS}:
        members = {x.name: given_topics.latest(db, x, max(1, MOST_STATED // len(given))) for x in given.values()}
        known = {key for own in members.values() for key in own}
        wanted = {key_of(clusters.todays_name(db, name)) for name in ruled} - set(map(key_of, members))
        for cluster in (each for each in found if each.is_adopted or key_of(each.name) in wanted):
            typical = clusters.typical(db, cluster.id, ADOPTED)
            members.setdefault(cluster.name, []).extend(key for key in typical if key not in known)
        return "given", members
    if found or clusters_only:
        return "discovered", {each.name: clusters.typical(db, each.id, MOST_STATED // len(found)) for each in found}
    stated, members = labels.load(db), defaultdict(list)
    most = max(1, MOST_STATED // max(1, len(stated.classes)))
    chosen: Counter[str] = Counter()
    for key in reversed(stated.statements):
        names = stated.present(key)
        if any(chosen[name] < most for name in names):
            chosen.update(names)
            for name in names:
                members[name].append(key)
    return "label", dict(members)


def awaiting_words(db: Connection, home: Home, content_ids: list[int]) -> set[int]:
    """Those whose topics cannot be told yet, as the speech stage has still to hear or to index them."""
    if not home.settings.speech:
        return set()
    sentences, key = models.in_role(db, "sentences"), schema.contents.c.id
    unheard = ~contents.IS_EXPIRED & ~transcripts.exist(key)
    unread = transcripts.exist(key, with_words=True) & ~contents.has_output([sentences.id if sentences else ""])
    return set(contents.ids_where(db, key.in_(content_ids), unheard | unread))


def _step(count: int) -> int:
    return math.ceil(math.log(1 + count, REFIT_GROWTH))
