"""The question that a study asks."""

from dataclasses import dataclass

from sonoselect.base.samples import LABELS

NORMAL, BENIGN, MALIGNANT = LABELS


@dataclass(frozen=True)
class Task:
    """The classes to tell apart, in the user's words. The last is the positive class.

    `no_lesion` is the class whose scans show no lesion, and so have no mask.
    """

    classes: tuple[str, ...]
    no_lesion: str | None = None

    @property
    def positive(self) -> str:
        return self.classes[-1]

    @property
    def is_cancer(self) -> bool:
        """Whether it asks if a lesion is malignant. Only then do BI-RADS and biopsies apply."""
        return self.positive == MALIGNANT and set(self.classes) <= set(LABELS)
