"""The log of what reviewers said of each item. An undo is an entry too."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import Literal

from sqlalchemy import Connection, insert, select

from earmark.records.moderation import Decision, Finding, Verdict
from earmark.store.database import in_batches
from earmark.store.schema import timestamp, verdicts

FINAL = ("confirm", "reject", "relabel")


def add(
    db: Connection, item_id: int, reviewer: str, decision: Decision | Literal["appeal"], found: list[Finding], note: str
) -> None:
    values = {"reviewer": reviewer, "decision": decision, "labels": list(map(asdict, found)), "note": note}
    db.execute(insert(verdicts).values(item_id=item_id, **values))


def logs(db: Connection, item_ids: Iterable[int]) -> dict[int, list[Verdict]]:
    found = defaultdict(list)
    for some in in_batches(item_ids):
        for row in db.execute(select(verdicts).where(verdicts.c.item_id.in_(some)).order_by(verdicts.c.id)):
            labels = [Finding(**label) for label in row.labels]
            entry = Verdict(row.id, row.reviewer, row.decision, labels, row.note, timestamp(row.created_at))
            found[row.item_id].append(entry)
    return found


def in_force(log: list[Verdict]) -> list[Verdict]:
    """The entries that have not been undone."""
    kept: list[Verdict] = []
    for entry in log:
        if entry.decision == "undo":
            kept.pop()
        else:
            kept.append(entry)
    return kept


def standing(log: list[Verdict]) -> Verdict | None:
    return next((entry for entry in reversed(in_force(log)) if entry.decision in FINAL), None)


def is_decided(log: list[Verdict]) -> bool:
    """It has a verdict, and no appeal since."""
    return any(entry.decision in FINAL for entry in in_force(log)[-1:])
