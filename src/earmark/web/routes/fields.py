"""What callers may send."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from earmark.times import Span

LATEST_S = 10**7


def _in_utc(moment: datetime) -> datetime:
    if not 1900 < moment.year < 9000:
        raise ValueError("Give a year from 1901 to 8999.")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]  # PostgreSQL cannot hold a NUL
Name = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]*$")]
Id = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Seconds = Annotated[float, Field(ge=0, le=LATEST_S)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Timed(Fields):
    start_s: Seconds | None = None
    end_s: Seconds | None = None

    @property
    def span(self) -> Span | None:
        return Span.of(self.start_s, self.end_s)


class ById(Fields):
    id: Id


class Posted(Fields):
    file: UploadFile
