"""The rules that fill the moderation queue, and the webhook that announces its items."""

import base64
import binascii
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from earmark.records.moderation import Severity
from earmark.settings.table import ANY_CASE, Table

SECRET_PREFIX = "whsec_"
SHORTEST_SECRET = 24  # bytes
SUBJECTS = ("tag", "topic", "phrase")

Words = Annotated[str, Field(min_length=1), AfterValidator(lambda text: " ".join(text.split()))]


class Rule(Table):
    tag: Words | None = None
    topic: Words | None = None
    phrase: Words | None = None
    name: Words
    threshold: float | None = Field(None, gt=0, lt=1)
    min_duration_s: float = Field(0.0, ge=0)
    severity: Annotated[Severity, ANY_CASE] = "medium"
    shadow: bool = False
    daily_cap: int | None = Field(None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _named_for_its_subject(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {"name": next((values[key] for key in SUBJECTS if values.get(key)), "a rule")} | values

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if sum(getattr(self, key) is not None for key in SUBJECTS) != 1:
            raise ValueError("A rule names one tag, topic or phrase.")
        if self.phrase and not any(map(str.isalnum, self.phrase)):
            raise ValueError("A phrase needs a word.")
        if self.phrase and (self.threshold or self.min_duration_s):
            raise ValueError("A phrase is said or is not, so its rule has no threshold or min_duration_s.")
        return self


class QueueSettings(Table):
    lease_s: float = Field(300.0, gt=0, le=86_400)
    audit_share: float = Field(0.01, ge=0, le=1)
    audit_daily_cap: int = Field(50, ge=0)
    match_severity: Annotated[Severity, ANY_CASE] = "high"


class WebhookSettings(Table):
    """Either may be a secret, so no message repeats them."""

    url: SecretStr
    secret: SecretStr

    @property
    def key(self) -> bytes:
        return _key(self.secret)

    @field_validator("url")
    @classmethod
    def _http(cls, url: SecretStr) -> SecretStr:
        parts = urlsplit(url.get_secret_value())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("Give a URL that starts with https:// or http://.")
        return url

    @field_validator("secret")
    @classmethod
    def _long_enough(cls, secret: SecretStr) -> SecretStr:
        if len(_key(secret)) < SHORTEST_SECRET:
            raise ValueError(f"Give at least {SHORTEST_SECRET} bytes in base64, as `openssl rand -base64 32` prints.")
        return secret


def _key(secret: SecretStr) -> bytes:
    try:
        return base64.b64decode(secret.get_secret_value().removeprefix(SECRET_PREFIX), validate=True)
    except binascii.Error, ValueError:
        return b""
