"""Loaders turn a path into samples."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from sonoselect.base.component import Component
from sonoselect.base.reading import NOTHING_STATED, Reading
from sonoselect.base.samples import LABELS, LeftOut, Note, Problem, Sample

Loaded = Sample | Problem | Note | LeftOut


@dataclass(frozen=True)
class Download:
    """One file of a public set. A zip archive is unpacked."""

    url: str
    file_name: str
    sha256: str


class Loader(Component):
    """Reads one layout of data. The only kind of component that sees paths and all labels."""

    kind = "loader"
    title: ClassVar[str | None] = None
    """The name of a public set, whose patient ids are its own. None for users' data."""
    general: ClassVar[bool] = False
    """Whether it reads a general layout, and so yields to a loader that knows the set."""
    needs_path: ClassVar[bool] = True
    downloads: ClassVar[tuple[Download, ...]] = ()
    """What `sonoselect data fetch` gets."""
    credit: ClassVar[str] = ""
    """The licence and the paper to cite."""
    reading: ClassVar[Reading] = NOTHING_STATED
    """How the set's images and masks are read, unless the user states otherwise."""
    _classes: tuple[str, ...] = LABELS

    @property
    def study_classes(self) -> tuple[str, ...]:
        """The experiment's `classes`, for `parse_label`."""
        return self._classes

    def for_classes(self, classes: Sequence[str]) -> Self:
        loader = self.model_copy()
        loader._classes = tuple(classes)
        return loader

    def for_new_scans(self, trained: Sequence[Mapping[str, Any]]) -> Self:
        """This loader for a saved model, given the options that read its training data."""
        return self

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether the path has this layout. Quick, and never raises."""
        return False

    @classmethod
    def example(cls) -> Path | None:
        """A small data set of this layout, for `sonoselect plugins check`."""
        return None

    @abstractmethod
    def load(self, path: Path) -> Iterable[Loaded]:
        """Yield a `Sample` or a `Problem` for each row, and any `Note` or `LeftOut`."""
