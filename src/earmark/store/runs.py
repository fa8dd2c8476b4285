"""The record of each job: what it did, and how it ended."""

import secrets
from dataclasses import asdict

from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, select, update

from earmark.records import Report, Run, RunOutcome
from earmark.store.schema import now, runs, timestamp


def begin(db: Connection, command: str) -> str:
    """Gives the run's name. The caller holds the lock, so any other run that has not ended was killed."""
    db.execute(update(runs).where(runs.c.outcome == "running").values(outcome="killed", ended_at=now()))
    name = f"{now():%Y%m%d}-{secrets.token_hex(4)}"
    db.execute(insert(runs).values(name=name, command=command, outcome="running", report={}, is_swept=False))
    return name


def record(db: Connection, name: str, report: Report, outcome: RunOutcome, error: str | None = None) -> None:
    ended_at = None if outcome == "running" else now()
    values = {"report": asdict(report), "outcome": outcome, "error": error, "ended_at": ended_at}
    db.execute(update(runs).where(runs.c.name == name).values(values))


def was_given_up(db: Connection, name: str) -> bool:
    return db.scalar(select(runs.c.outcome).where(runs.c.name == name)) == "killed"


def any_running(db: Connection) -> bool:
    """One that was killed counts until the next begins."""
    return db.scalar(select(runs.c.outcome).order_by(runs.c.id.desc()).limit(1)) == "running"


def latest(db: Connection, most: int) -> list[Run]:
    """Oldest first."""
    reports = TypeAdapter(Report)
    return [
        Run(
            row.name,
            row.command,
            timestamp(row.created_at),
            row.outcome,
            row.error,
            reports.validate_python(row.report),
        )
        for row in reversed(db.execute(select(runs).order_by(runs.c.id.desc()).limit(most)).all())
    ]
