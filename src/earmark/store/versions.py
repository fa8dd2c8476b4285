"""Which recogniser is live, and the record of each decision about one."""

from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import Connection, insert, select

from earmark.records import ClassFigures, Version
from earmark.records.stored import Model
from earmark.store import models
from earmark.store.schema import decisions, timestamp
from earmark.store.schema import models as models_table


@dataclass(frozen=True)
class Decision:
    action: Literal["promoted", "refused", "restored"]
    reason: str
    comparison: list[dict[str, str | int]] = field(default_factory=list)


def decide(db: Connection, recogniser: Model, decision: Decision) -> None:
    """Unless it is refused, the recogniser and its encoder go live together."""
    db.execute(insert(decisions).values(model_id=recogniser.id), vars(decision))
    if decision.action != "refused":
        models.assign(db, "encoder", recogniser.parent_id)
        models.assign(db, "recogniser", recogniser.id)
        models.assign(db, "pinned", recogniser.id if decision.action == "restored" else None)


def previous(db: Connection) -> str | None:
    """The recogniser that was live before today's. Repeated rollbacks go further back."""
    trail: list[str] = []
    for row in db.execute(select(decisions).where(decisions.c.action != "refused").order_by(decisions.c.id)):
        while row.action == "restored" and row.model_id in trail:
            trail.pop()
        if trail[-1:] != [row.model_id]:
            trail.append(row.model_id)
    return trail[-2] if len(trail) > 1 else None


def listed(db: Connection) -> list[Version]:
    """Oldest first."""
    last = {row.model_id: row for row in db.execute(select(decisions).order_by(decisions.c.id))}
    live, pinned = models.in_role(db, "recogniser"), models.in_role(db, "pinned")
    return [
        Version(
            id=row.id,
            encoder=row.parent_id,
            created_at=timestamp(row.created_at),
            live=bool(live and live.id == row.id),
            pinned=bool(pinned and pinned.id == row.id),
            action=last[row.id].action,
            reason=last[row.id].reason,
            classes={name: ClassFigures(**figures) for name, figures in row.facts["figures"].items()},
            comparison=last[row.id].comparison,
        )
        for row in db.execute(select(models_table).order_by(models_table.c.created_at))
        if row.id in last
    ]
