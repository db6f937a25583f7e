"""Components whose values were computed elsewhere, and come in a table."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo, model_validator

from sonoselect.base.component import Component


class Importer(Component):
    """Mixed into a classifier or an extractor that reads a table with a row for each sample.

    The engine joins the table to the samples by name, so the component never sees a name. It
    gets each of `imported_columns()` as the column `<prefix>_<column>`, blank if there is no row.
    """

    file: Path | None = None
    """A table with a column `sample`. A saved model holds no copy, and asks for a new one."""
    prefix: str = "imported"
    """Without `file`, a manifest's columns `<prefix>_<column>` are read. By default the table's
    name in the experiment."""
    out_of_sample: bool = False
    """States that no value comes from a model that was trained on that scan's patient. The checks
    of the table's `fold` column and of its accuracy are then skipped."""

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_table(cls, values: Any, info: ValidationInfo) -> Any:
        name = (info.context or {}).get("key", "").partition(".")[2]
        return {"prefix": name} | values if name and isinstance(values, dict) else values

    @abstractmethod
    def imported_columns(self) -> Sequence[str]:
        """The table's columns that it reads, each as its `column_key`."""
