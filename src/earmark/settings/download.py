"""The settings of downloads."""

from pydantic import Field

from earmark.settings.table import Table


class DownloadSettings(Table):
    attempts: int = Field(5, ge=1)  # runs in which a passing failure is tried
