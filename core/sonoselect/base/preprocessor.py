"""Preprocessors change each scan before anything is measured on it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Self

from sonoselect.base.arrays import Floats, Mask
from sonoselect.base.component import Component
from sonoselect.base.samples import Scan


class Preprocessor(Component):
    """Turns a scan into another. It never sees a label, and is not fitted."""

    kind = "preprocessor"
    shorthand: ClassVar[str | None] = None
    """A key of `[preprocess]` that turns it on. If it has an option of that name, the key's value
    goes there. These steps run in the order of the registry, before any that are listed."""
    by_default: ClassVar[bool] = False
    """Whether it is on unless its `shorthand` is set to false."""
    mark_kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of burnt-in mark that `find_marks` reports when data is checked."""

    def needs_mask(self) -> bool:
        """Whether the image that it returns depends on the mask, where scans have one."""
        return False

    def for_pixel_sizes(self, sizes_mm: Floats) -> Self | None:
        """This step with its options settled for the training scans, or None to leave it out.

        `sizes_mm` is NaN where a scan's pixel size is unknown. A saved model keeps the result.
        """
        return self

    @classmethod
    def find_marks(cls, scan: Scan) -> Mapping[str, Mask]:
        """The pixels of each of `mark_kinds`, and as "furniture" those of logos and the like."""
        return {}

    @abstractmethod
    def apply(self, scan: Scan) -> Scan:
        """The changed scan: `scan.with_image(...)`, `scan.cropped(...)` or `scan.resized(...)`."""
