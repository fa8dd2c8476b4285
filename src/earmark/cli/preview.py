"""A dry run of `ingest`, for people and as JSON Lines."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from earmark.cli.layout import clock, counted, short, table, tally
from earmark.cli.terminal import say

if TYPE_CHECKING:
    from earmark.ingest.preview import PlannedLabel, PlannedUpload, Preview, SourceSummary

UPLOADS_SHOWN = 8
CLASSES_SHOWN = 20
LABELS_SHOWN = 4
_AUDIO = {"local": "on this machine", "url": "to download", "missing": "missing"}


def print_preview(preview: Preview) -> None:
    print(json.dumps({"sources": list(map(asdict, preview.sources)), "notes": preview.notes}))
    for upload in preview.uploads:
        print(json.dumps(asdict(upload)))


def show_preview(preview: Preview) -> None:
    for summary in preview.sources:
        if summary.format not in ("file", "URL"):
            _show_summary(summary)
    if preview.uploads:
        table(("id", "audio", "crop", "labels", "fold", "source"), map(_row, preview.uploads[:UPLOADS_SHOWN]))
    if (more := len(preview.uploads) - UPLOADS_SHOWN) > 0:
        say(f"and {more:,} more (--json)")
    say()
    for note in preview.notes:
        say(note, "yellow")
    say(f"Would read {counted(len(preview.uploads), 'upload')}. Nothing was stored or downloaded.")


def _show_summary(summary: SourceSummary) -> None:
    roles = [
        name if name == role else f"{name} as {role}" for name, role in summary.columns.items() if role != "metadata"
    ]
    classes = [f"{name} ({count:,})" for name, count in summary.classes.items()]
    lines = {
        "Columns": ", ".join(roles),
        "Metadata": ", ".join(name for name, role in summary.columns.items() if role == "metadata"),
        "Uploads": tally({_AUDIO[place]: count for place, count in summary.audio.items()}),
        "Classes": "; ".join(_first(classes, CLASSES_SHOWN)),
        "Negatives": summary.negatives and f"{summary.negatives:,}",
        "Unlabelled": summary.unlabeled and f"{summary.unlabeled:,}",
        "Left out": summary.left_out and tally(summary.left_out),
    }
    say(f"{short(summary.source)}: {summary.format}, {counted(summary.rows, 'row' if roles else 'file')}", "bold")
    for title, text in lines.items():
        if text:
            say(f"  {title + ':':<12}{text}")
    say()


def _row(upload: PlannedUpload) -> list[str | list[str]]:
    is_whole = not upload.start_s and upload.end_s is None
    crop = "" if is_whole else f"{clock(upload.start_s)}-{'' if upload.end_s is None else clock(upload.end_s)}"
    labels = _first(list(map(_label, upload.labels)), LABELS_SHOWN)
    return [upload.id, upload.audio, crop, labels, upload.fold or "", short(upload.source)]


def _label(label: PlannedLabel) -> str:
    name = label.label if label.present else f"not {label.label}"
    return (
        name if label.start_s is None or label.end_s is None else f"{name} {clock(label.start_s)}-{clock(label.end_s)}"
    )


def _first(texts: list[str], most: int) -> list[str]:
    return texts if len(texts) <= most else [*texts[: most - 1], f"and {len(texts) - most + 1:,} more"]
