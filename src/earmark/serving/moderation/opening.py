"""Opens flagged items for review, and puts them in the webhook's outbox."""

from datetime import datetime

from sqlalchemy import Connection

from earmark.settings import Settings
from earmark.store import announcements, queue


def admit(db: Connection, settings: Settings, since: datetime) -> None:
    """Opens what has been flagged, as far as the daily caps allow."""
    opened = queue.admit(db, "match", None, None, since)
    for rule in settings.rules:
        opened += [] if rule.shadow else queue.admit(db, "rule", rule.name, rule.daily_cap, since)
    announce(db, settings, opened + queue.admit(db, "audit", None, settings.queue.audit_daily_cap, since))


def announce(db: Connection, settings: Settings, item_ids: list[int]) -> None:
    if settings.webhook:
        announcements.add(db, item_ids)
