"""What images and masks cannot say of themselves, so that the user states it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from sonoselect.base.component import Options

Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
Rule = Literal["largest", "central"]
Orientation = Literal["as-stored", "upside-down", "mirrored", "turned-180", "transposed"]


class Reading(Options):
    """How the images and masks of one data set are read."""

    bit_depth: int | None = Field(None, ge=8, le=16)
    """The depth of images that have more than 8 bits and do not state how many."""
    lesion_value: int | Colour | list[int | Colour] | None = None
    """The lesion's number or colour in a label map, as in 2 or "#ff0000"; or a list of them."""
    lesion_category: str | list[str] | None = None
    """The lesion's category in an annotation file; or a list of them."""
    several_findings: Rule | None = None
    """Which of a mask's separate findings is the lesion: the largest, or the most central."""
    mask_orientation: Orientation | None = None
    """How a NIfTI or NRRD mask lies on its image, where its header does not settle that."""
    keep_specks: bool | None = None
    """Keep a mask's specks and small holes, which are otherwise removed."""
    masks_as_drawn: bool | None = None
    """Take exactly the drawn pixels as the lesion, also rectangles, lines and separate parts."""

    def stated(self) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in Reading.model_fields}
        return {key: value for key, value in values.items() if value is not None}

    def over(self, defaults: "Reading") -> "Reading":
        """These statements, and those of `defaults` where these are silent."""
        stated = self.stated()
        return defaults.model_copy(update=stated) if stated else defaults

    @staticmethod
    def agreed(readings: Sequence["Reading"]) -> "Reading":
        """The statements that none of these contradicts."""
        pairs = [pair for reading in readings for pair in reading.stated().items()]
        disputed = {key for key, value in pairs for k, v in pairs if k == key and v != value}
        return Reading(**{key: value for key, value in pairs if key not in disputed})


NOTHING_STATED = Reading.model_construct()


def how_to_state(key: str, example: object) -> str:
    """The end of a message that asks for a statement."""
    return f"`{key}` in the [[data]] table, or with --set, as in --set data.0.{key}={example}."


class Box(NamedTuple):
    """A box around a lesion, in pixels from the top left corner of the image's file."""

    left: float
    top: float
    right: float
    bottom: float
