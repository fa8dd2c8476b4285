"""Chooses the labelled groups that a network never hears, so that calibration and selection have something unseen."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable

SHARE = 0.15  # of each class's groups
LEAST_KEPT = 2  # groups of each class


def by_first_key(groups_and_keys: Iterable[tuple[str, str]]) -> list[str]:
    """Each clip's group under the key of its first content, which is the same wherever the files lie."""
    names: dict[str, str] = {}
    return [names.setdefault(group, key) for group, key in groups_and_keys]


def held_out_groups(
    classes: dict[int, list[str]], groups: dict[int, str], keys: dict[int, str], share: float = SHARE
) -> set[str]:
    """From each content's classes, group and key. Contents of no class count as one more class."""
    members: dict[str, set[str]] = defaultdict(set)
    order: dict[str, bytes] = {}
    for content_id, names in classes.items():
        members[groups[content_id]].update(names or [""])
        rank = hashlib.sha256(keys[content_id].encode()).digest()
        order[groups[content_id]] = min(rank, order.get(groups[content_id], rank))
    sizes = Counter(name for names in members.values() for name in names)
    taken: Counter[str] = Counter()
    held = set()
    for group in sorted(members, key=order.__getitem__):
        is_wanted = any(taken[name] < max(1, round(share * sizes[name])) for name in members[group])
        if is_wanted and all(sizes[name] - taken[name] > max(LEAST_KEPT, sizes[name] / 2) for name in members[group]):
            held.add(group)
            taken.update(members[group])
    return held
