"""Where things are stored, and for how long."""

from pydantic import Field, field_validator

from earmark.settings.table import Table


class StoreSettings(Table):
    """Unset, both are in the home's folder. Either may hold a password, so no message repeats them."""

    catalogue: str | None = Field(None, repr=False)
    files: str | None = Field(None, repr=False)

    @field_validator("catalogue")
    @classmethod
    def _postgresql(cls, url: str | None) -> str | None:
        if url is not None and url.partition("://")[0] not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError('give a URL such as "postgresql://earmark@db.example.com/earmark".')
        return url

    @field_validator("files")
    @classmethod
    def _s3(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith("s3://"):
            raise ValueError('give a URL such as "s3://bucket/earmark".')
        return url


class RetentionSettings(Table):
    """Unset, everything is kept."""

    audio_days: float | None = Field(None, ge=0, le=36_500)
    model_days: float | None = Field(None, ge=0, le=36_500)
