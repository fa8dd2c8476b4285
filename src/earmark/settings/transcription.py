"""The models that `speech = true` uses."""

from typing import Annotated

from pydantic import Field

from earmark.settings.table import ANY_CASE, Table


class TranscriptionSettings(Table):
    model: str = Field("openai/whisper-base", min_length=1)
    language: Annotated[str | None, ANY_CASE] = Field(None, min_length=1)
    sentence_model: str = Field("ibm-granite/granite-embedding-107m-multilingual", min_length=1)
