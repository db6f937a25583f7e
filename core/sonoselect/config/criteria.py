"""The `[[include]]` and `[[exclude]]` tables of an experiment file."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from sonoselect.base.component import Options


def _as_text(value: Any) -> Any:
    return str(value).strip() if isinstance(value, str | int | float | date) else value


Word = Annotated[str, BeforeValidator(_as_text)]
"""A cell's text, which TOML may give as a number."""
Limit = int | float | date


class Criterion(Options):
    """Scans, chosen by the cells of one column."""

    column: str | None = None
    """The column's header, or `sample` or `source`."""
    values: list[Word] = []
    """The cells that meet the criterion, in any letter case; "" is a blank."""
    min: Limit | None = None
    """The lowest number or earliest date that meets it."""
    max: Limit | None = None
    """The highest number or latest date that meets it."""
    reason: str | None = None
    """What the report says of the scans that are left out."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        has_range = self.min is not None or self.max is not None
        if getattr(self, "when", None):
            if self.column or self.values or has_range:
                raise ValueError("`when` takes no column. Give each criterion a table of its own")
        elif not self.column or bool(self.values) == has_range:
            raise ValueError("give a `column`, with either its `values` or a `min` or `max`")
        return self


class Exclusion(Criterion):
    """Scans to leave out, chosen by the cells of one column or by their files."""

    when: Literal["no mask", "unreadable"] | None = None
    """In place of a column: scans of a lesion whose mask is missing or empty, or scans whose image
    or mask is missing or cannot be read."""
