"""What every table of settings shares."""

import difflib
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, n=1)
                hint = (
                    f'Did you mean "{close[0]}"?' if close else f"Here the settings are {', '.join(cls.model_fields)}."
                )
                raise ValueError(f'"{key}" is not a setting. {hint}')
        return values


def explained(source: str, error: ValidationError) -> str:
    """The first fault, with its place."""
    first = error.errors()[0]
    steps = (str(step + 1 if isinstance(step, int) else step) for step in first["loc"])
    place = ", ".join(filter(None, [source, ".".join(steps)]))
    cause = first["msg"].removeprefix("Value error, ")
    is_shown = first["type"] not in ("value_error", "missing") and first["loc"][:1] != ("webhook",)  # or secret
    return f"{place}: {cause}" + (f"; got {first['input']!r}." if is_shown else "")
