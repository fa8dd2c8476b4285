"""The limits of `earmark serve`."""

from pydantic import Field

from earmark.settings.table import Table


class ServerSettings(Table):
    max_body_mb: float = Field(1000.0, gt=0)
    max_duration_s: float = Field(14_400.0, gt=0, le=360_000)
    max_files: int = Field(64, ge=1)  # posted files that are being received, are waiting or are being heard
    workers: int | None = Field(None, ge=1)
