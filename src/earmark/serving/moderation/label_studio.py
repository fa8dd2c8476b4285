"""Queue items as Label Studio tasks, and its annotations as verdicts."""

import json
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from sqlalchemy import Connection

from earmark.errors import ConflictError, EarmarkError, NotFoundError, UsageError
from earmark.records.moderation import Decision, Finding, Imported, QueueItem
from earmark.records.stored import NO_CLASS
from earmark.serving import playback
from earmark.serving.archive import require_sound
from earmark.serving.moderation import findings, reviews
from earmark.serving.moderation.screening import screen
from earmark.store import contents, label_edits, queue
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.times import Span

CONTEXT_S = 3.0  # on either side of an item's stretch
SAME_RECORDING = "same recording"  # the region that confirms a match; it is no class


class _Region(BaseModel):
    start: float = Field(0, ge=0, allow_inf_nan=False)
    end: float = Field(0, ge=0, allow_inf_nan=False)
    labels: list[str] = []


class _Result(BaseModel):
    value: _Region = _Region()


class _Annotation(BaseModel):
    result: list[_Result]
    was_cancelled: bool = False
    completed_by: int | str | dict[str, Any] | None = None
    updated_at: str | None = None


class _Data(BaseModel):
    item: int
    upload: str
    content: str
    asks: str  # the classes that are absent unless they have a region, joined by |
    clip_start_s: float = Field(ge=0, allow_inf_nan=False)


class _Task(BaseModel):
    data: _Data
    annotations: list[_Annotation]


def export(home: Home, items: list[QueueItem], folder: Path) -> int:
    """Writes `tasks.json`, the labelling interface and a clip for each item that has audio. Returns how many."""
    if (folder / "tasks.json").exists():
        raise EarmarkError(f"{folder} has an earlier export, whose clips a project may be using. Name a new folder.")
    out, tasks = Files.in_folder(folder).temporary("."), []
    for item in items:
        content = home.query(lambda db: contents.of_key(db, queue.content_key(db, item.id)))  # noqa: B023
        if item.source and content and content.audio_file:
            start_s = round(max(content.timeline.spans[0].start_s, item.start_s - CONTEXT_S), 3)
            end_s = min(content.timeline.spans[-1].end_s, item.end_s + CONTEXT_S, start_s + playback.LONGEST_S)
            name = out.write(f"audio/{item.id}.wav", playback.wav(home.files, content, Span(start_s, end_s)))
            data = {"audio": f"/data/local-files/?d={quote(f'{folder.name}/{name}')}", "reason": item.reason}
            data |= {"upload": item.upload_id, "content": content.key}
            data["asks"] = "|".join(home.query(partial(findings.asked_about, item=item)))
            known = {"item": item.id, "clip_start_s": start_s}
            tasks.append({"data": data | known, "predictions": _predictions(item, Span(start_s, end_s))})
    names = home.query(label_edits.class_names) | {item.label for item in items if item.label}
    out.write("interface.xml", _interface([*sorted(names), NO_CLASS, SAME_RECORDING]))
    out.write("tasks.json", json.dumps(tasks, indent=1).encode())
    return len(tasks)


def import_annotations(home: Home, path: Path) -> Imported:
    """All or none. A task's latest annotation counts, and importing it again changes nothing."""
    try:
        tasks = TypeAdapter(list[_Task]).validate_json(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise EarmarkError(f"{path} is not UTF-8 text. Import the file as Label Studio exported it.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        hint = 'Export the tasks of `earmark queue export --label-studio` in the format "JSON".'
        raise EarmarkError(f"{path}{f', {place}' if place else ''}: {first['msg']}. {hint}") from error
    given, unchanged, notes = 0, 0, []
    with home.writing() as db:
        for task in tasks:
            if done := [each for each in task.annotations if not each.was_cancelled]:
                try:
                    is_new = _record(db, home, task.data, max(reversed(done), key=lambda each: each.updated_at or ""))
                    given, unchanged = given + is_new, unchanged + (not is_new)
                except (ConflictError, NotFoundError, UsageError) as error:
                    notes.append(f"Left out item {task.data.item}: {error}")
    screen(home, list({task.data.upload for task in tasks}))
    return Imported(given, unchanged, notes)


def _record(db: Connection, home: Home, data: _Data, annotation: _Annotation) -> bool:
    item = queue.by_id(db, data.item)
    if queue.content_key(db, item.id) != data.content:
        raise ConflictError("It was exported from another home.")
    by = annotation.completed_by
    reviewer = f"label-studio:{by.get('email') or by.get('id') if isinstance(by, dict) else by or 'unknown'}"
    decision, found = _verdict(db, item, data, annotation)
    note = f"Annotated at {annotation.updated_at}" if annotation.updated_at else ""
    same = [
        entry for entry in item.log if (entry.reviewer, entry.decision, entry.labels) == (reviewer, decision, found)
    ]
    if any(entry == item.verdict or (note and entry.note == note) for entry in same):
        return False
    if content := contents.of_key(db, data.content):
        for each in found:
            require_sound(item.upload_id, content.timeline, Span(each.start_s, each.end_s))
    if item.state == "decided" and item.verdict and item.verdict.reviewer == reviewer:  # they have corrected it
        item = reviews.record(db, home.settings, item, reviewer, "undo", [], "")
    reviews.record(db, home.settings, item, reviewer, decision, found, note)
    return True


def _verdict(db: Connection, item: QueueItem, data: _Data, annotation: _Annotation) -> tuple[Decision, list[Finding]]:
    """Each region is a class that is heard. A class that was asked about and has no region is absent."""
    start_s = data.clip_start_s
    regions = [each.value for each in annotation.result if each.value.end > each.value.start]
    present = [
        Finding(name, True, round(start_s + region.start, 3), round(start_s + region.end, 3))
        for region in regions
        for name in findings.class_names(db, [label for label in region.labels if label != SAME_RECORDING])
    ]
    names = {each.label for each in present}
    end_s = min(item.end_s, start_s + playback.LONGEST_S)
    asked = label_edits.spelt(db, filter(None, data.asks.split("|")))
    absent = [Finding(name, False, item.start_s, end_s) for name in asked if name not in names]
    if item.kind == "match":
        is_confirmed = any(SAME_RECORDING in region.labels for region in regions)
    else:
        is_confirmed = item.label is not None and label_edits.spelt(db, [item.label])[0] in names
    return "confirm" if is_confirmed else "relabel" if names - {NO_CLASS} else "reject", absent + present


def _predictions(item: QueueItem, clip: Span) -> list[dict[str, Any]]:
    if not (label := SAME_RECORDING if item.kind == "match" else item.label):
        return []
    times = {"start": item.start_s - clip.start_s, "end": min(item.end_s, clip.end_s) - clip.start_s}
    value = {name: round(max(0.0, time_s), 3) for name, time_s in times.items()} | {"labels": [label], "channel": 0}
    region = {"id": f"item{item.id}", "from_name": "label", "to_name": "audio", "type": "labels", "value": value}
    return [{"model_version": item.model or "fingerprint", "score": item.score, "result": [region]}]


def _interface(names: list[str]) -> bytes:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Text", name="reason", value="$reason")
    choices = ElementTree.SubElement(view, "Labels", name="label", toName="audio")
    for name in names:
        ElementTree.SubElement(choices, "Label", value=name)
    ElementTree.SubElement(view, "Audio", name="audio", value="$audio")
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode").encode()
