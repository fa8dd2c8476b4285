"""Queue items as a CSV file for a spreadsheet."""

import csv
import io
from dataclasses import fields
from pathlib import Path

from earmark.errors import UsageError
from earmark.records.moderation import QueueItem
from earmark.serving.export import cell, exported_file
from earmark.store.home import Home

COLUMNS = [field.name for field in fields(QueueItem) if field.name not in ("verdict", "log")]


def export(home: Home, items: list[QueueItem], path: Path) -> int:
    if path.suffix.lower() != ".csv":
        raise UsageError(f"{path.name} does not end in .csv. For a folder of tasks, ask for Label Studio's format.")
    with exported_file(home, path, "csv") as file:
        file.write(as_csv(items).encode())
    return len(items)


def as_csv(items: list[QueueItem]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*COLUMNS, "decision", "reviewer", "decided_at", "heard", "note"])
    for item in items:
        said = [""] * 5
        if verdict := item.verdict:
            heard = "|".join(each.label for each in verdict.labels if each.present)
            said = [verdict.decision, verdict.reviewer, verdict.created_at, heard, verdict.note]
        writer.writerow(map(cell, [*(getattr(item, name) for name in COLUMNS), *said]))
    return text.getvalue()
