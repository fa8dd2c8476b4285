"""Earmark tags, searches and groups the sound of uploads."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from earmark.errors import EarmarkError, UsageError
from earmark.records import Deletion, Event, Hit, Match, Record, Report, Run, Status, Tag, TextHit, Topic
from earmark.records.evaluation import Evaluation
from earmark.records.moderation import QueueItem, Verdict
from earmark.records.topics import TopicSummary

if TYPE_CHECKING:
    from earmark.api import Earmark
    from earmark.ingest.preview import Preview
    from earmark.settings import Settings

__all__ = [
    "Deletion",
    "Earmark",
    "EarmarkError",
    "Evaluation",
    "Event",
    "Hit",
    "Match",
    "Preview",
    "QueueItem",
    "Record",
    "Report",
    "Run",
    "Settings",
    "Status",
    "Tag",
    "TextHit",
    "Topic",
    "TopicSummary",
    "UsageError",
    "Verdict",
]
_SLOW_TO_IMPORT = {"Earmark": "earmark.api", "Preview": "earmark.ingest.preview", "Settings": "earmark.settings"}


def __getattr__(name: str) -> Any:
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module 'earmark' has no attribute {name!r}")
    return getattr(import_module(_SLOW_TO_IMPORT[name]), name)
