"""Names a cluster for the tags and words that set it apart."""

import math
import re
from collections import Counter

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sqlalchemy import Connection

from earmark.store import clusters, labels, scores, transcripts
from earmark.store.files import Files

READ = 100  # typical members of each cluster
TERMS = 3  # in a name
FITTING = 15  # terms, among which those of an earlier name must still be
LEAST_MEMBERS = 3  # that have a term, so that no name quotes one upload
LEAST_TAGGED = 0.25  # of the members
LEAST_LIFT = 2.0  # over the other clusters
SPOKEN = re.compile(r"[^\W\d_]{3,24}")


def new_names(db: Connection, files: Files, also_outdated: bool) -> dict[int, str]:
    """For clusters that have no name, or one of which half no longer fits. Empty where nothing sets one apart."""
    members = {each.id: clusters.typical(db, each.id, READ) for each in clusters.listed(db)}
    everyone = [key for own in members.values() for key in own]
    heard, said, new_name = (
        scores.load(db, files, everyone),
        transcripts.load(db, files, everyone),
        labels.new_names(db),
    )
    tags = {key: {new_name.get(tag.label, tag.label) for tag in each.tags} for key, each in heard.items()}
    words = {key: {x for each in own for x in SPOKEN.findall(each.text.lower())} for key, own in said.items()}
    words = {key: own - ENGLISH_STOP_WORDS for key, own in words.items()}
    by_tags, by_words = _distinctive(members, tags, LEAST_TAGGED), _distinctive(members, words, 0)
    names = {}
    for each in clusters.listed(db):
        terms = list(dict.fromkeys(by_tags[each.id] + by_words[each.id]))
        fitting = sum(term in each.name for term in terms) / (1 + each.name.count(", "))
        if each.name == clusters.placeholder(each.id) or (also_outdated and fitting <= 0.5):
            names[each.id] = ", ".join(terms[:TERMS])
    return names


def _distinctive(members: dict[int, list[int]], terms: dict[int, set[str]], least_share: float) -> dict[int, list[str]]:
    counts = {key: Counter(term for each in own for term in terms.get(each, ())) for key, own in members.items()}
    totals, everyone = sum(counts.values(), Counter()), sum(map(len, members.values()))
    found = {}
    for key, own in counts.items():
        size, weights = len(members[key]), {}
        for term, count in own.items():
            lift = count / size / ((totals[term] - count + 0.5) / (everyone - size + 1))
            if count >= max(LEAST_MEMBERS, least_share * size) and lift >= LEAST_LIFT:
                weights[term] = count * math.log(lift)
        found[key] = [term for term, _ in sorted(weights.items(), key=lambda pair: (-pair[1], pair[0]))[:FITTING]]
    return found
