"""What all kinds of component have in common."""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator


class Options(BaseModel):
    """Frozen settings that forbid unknown keys. A field's docstring is its help.

    A `Path` is relative to the experiment file and must exist.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    @field_validator("*")
    @classmethod
    def _locate(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, list):
            return [cls._locate(item, info) for item in value]
        if not isinstance(value, Path):
            return value
        folder = (info.context or {}).get("folder", Path())
        path = (folder / Path(str(value).replace("\\", "/")).expanduser()).resolve()
        if not path.exists():
            raise ValueError(f"{path} does not exist. Paths are relative to the experiment file")
        return path


class Component(Options):
    """A plugin's unit. Its fields are its options; it keeps no other state."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What experiment files call it. A class without a name of its own is not registered."""
    citation: ClassVar[str] = ""
    """The paper that a study which uses it should cite."""
