"""The `[classes]` table, which maps the labels of lists and folders to the user's own classes."""

import difflib
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from earmark.settings.table import ONE_OR_MORE, Table

Names = Annotated[tuple[Annotated[str, StringConstraints(min_length=1)], ...], ONE_OR_MORE]


class ClassRule(Table):
    labels: Names = Field(min_length=1)
    exclude: Names = ()


def _as_table(rule: Any) -> Any:
    return {"labels": rule} if isinstance(rule, str | list | tuple) else rule


class ClassSettings(BaseModel):
    """Each key other than these three names a class."""

    model_config = ConfigDict(extra="allow", frozen=True, str_strip_whitespace=True)
    __pydantic_extra__: dict[str, Annotated[ClassRule, BeforeValidator(_as_table)]] = Field(init=False)

    negatives: int = Field(1000, ge=0)  # rows, for each list or folder
    class_list: str | None = Field(None, min_length=1)  # these two start at the home
    ontology: str | None = Field(None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _class_names(cls, values: Any) -> Any:
        seen: dict[str, str] = {}
        for name, rule in values.items() if isinstance(values, dict) else ():
            if name in cls.model_fields:
                continue
            is_file = isinstance(rule, str) and rule.lower().endswith((".csv", ".json"))
            if is_file or not isinstance(_as_table(rule), dict | ClassRule):
                close = difflib.get_close_matches(name.lower(), cls.model_fields, n=1)
                fix = (
                    f'Did you mean "{close[0]}"?' if close else f'A class names labels, as in {name} = ["Dog", "Bark"].'
                )
                raise ValueError(f'"{name}" ({rule}) is neither a setting nor a class. {fix}')
            if not name.strip() or "|" in name or not name.isprintable():
                raise ValueError(f'{name!r} cannot name a class. Use printable text without "|".')
            if (first := seen.setdefault(" ".join(name.casefold().split()), name)) != name:
                raise ValueError(f'"{first}" and "{name}" are one class. Give it one list of labels.')
        return values

    @property
    def rules(self) -> dict[str, ClassRule]:
        return {" ".join(name.split()): rule for name, rule in self.__pydantic_extra__.items()}
