"""Which scans have burnt-in marks that matter, and what may be said of them.

The scanner's furniture (a logo, a body marker, a scale) is on every frame and tells nothing, so it
is counted apart. A finder may know it by its look; here it is also known by staying in one place.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.samples import Scan
from sonoselect.cohort.patients import sets_by
from sonoselect.registry.catalogue import Registry

CALIPERS, FURNITURE = "calipers", "furniture"
OTHER = "other marks"  # Those of a corrected mask, where no finder sees any.
GRID = 32  # A mark's place is noted as cells of a grid with this many rows and columns.
GRID_BYTES = GRID * GRID // 8
FLAGS = ("marked_lesion", FURNITURE, OTHER)
FIXED_SHARE, FEWEST_FRAMES = 0.9, 10

Facts = Mapping[str, Floats]


class MarkFinders(tuple[type[Preprocessor], ...]):
    """The preprocessors that can find burnt-in marks."""

    @classmethod
    def of(cls, registry: Registry) -> "MarkFinders":
        return cls(each for each in registry.all(Preprocessor) if each.mark_kinds)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(kind for each in self for kind in each.mark_kinds))

    @property
    def measurement_size(self) -> int:
        return len(FLAGS) + len(self.kinds) * GRID_BYTES

    def find(self, scan: Scan) -> dict[str, Mask]:
        """The pixels of each kind that the scan has. A corrected mask overrules the finders."""
        found: dict[str, Mask] = {}
        for finder in self:
            for kind, pixels in finder.find_marks(scan).items():
                found[kind] = found[kind] | pixels if kind in found else pixels
        if scan.marks is not None:
            found = {kind: pixels & scan.marks for kind, pixels in found.items()}
            if not any(found[kind].any() for kind in self.kinds if kind in found):
                found[OTHER] = scan.marks & ~found.get(FURNITURE, np.zeros_like(scan.marks))
        return {kind: pixels for kind, pixels in found.items() if pixels.any()}

    def measure(self, scan: Scan) -> Floats:
        """`FLAGS`, and then the cells that each kind touches, as packed bits."""
        found = self.find(scan)
        marked = found.values() if scan.marks is None else [scan.marks]
        inside = scan.mask is not None and any((each & scan.mask).any() for each in marked)
        cells = np.zeros((len(self.kinds), GRID, GRID), bool)
        height, width = scan.image.shape
        for grid, kind in zip(cells, self.kinds, strict=True):
            if kind in found:
                rows, columns = np.divmod(np.flatnonzero(found[kind]), width)
                grid[rows * GRID // height, columns * GRID // width] = True
        flags = [inside, FURNITURE in found, OTHER in found]
        return np.concatenate([flags, np.packbits(cells)], dtype=float)


def mark_facts(
    measured: Floats, kinds: Sequence[str], layouts: Sequence[Hashable]
) -> dict[str, Floats]:
    """Which scans have each kind. Scans of one layout share a source and a size."""
    facts = dict(zip(FLAGS, measured[:, : len(FLAGS)].T.copy(), strict=True))
    bits = np.unpackbits(measured[:, len(FLAGS) :].astype(np.uint8), axis=1).view(bool)
    cells = bits.reshape(len(measured), len(kinds), GRID, GRID)
    can_be_fixed = np.array([kind != CALIPERS for kind in kinds], bool)
    drawn = np.asarray(cells[:, can_be_fixed].any(axis=1))
    fixed = np.zeros_like(drawn)
    for rows in sets_by(layouts):
        if len(rows) >= FEWEST_FRAMES:
            fixed[rows] = _with_neighbours(drawn[rows].mean(axis=0) >= FIXED_SHARE)
    cells[:, can_be_fixed] &= ~fixed[:, None]
    facts[FURNITURE] = np.maximum(facts[FURNITURE], (drawn & fixed).any(axis=(1, 2)))
    facts["fixed_cells"] = np.packbits(fixed.reshape(-1, GRID * GRID), axis=1).astype(float)
    return facts | dict(zip(kinds, cells.any(axis=(2, 3)).T.astype(float), strict=True))


def _with_neighbours(cells: Mask) -> Mask:
    """More or less of a logo is found, as the tissue behind it changes."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1), (3, 3))
    return np.asarray(windows.any(axis=(2, 3)))


def with_fixed_furniture(found: Mapping[str, Mask], fixed_cells: Floats) -> dict[str, Mask]:
    """A scan's marks as they were counted: those in its `fixed_cells` are furniture."""
    result = dict(found)
    grid = np.unpackbits(fixed_cells.astype(np.uint8)).view(bool).reshape(GRID, GRID)
    if not grid.any():
        return result
    for kind in found.keys() - {CALIPERS, FURNITURE, OTHER}:
        fixed = found[kind] & grid[np.ix_(*(np.arange(n) * GRID // n for n in found[kind].shape))]
        result[kind] = found[kind] & ~fixed
        result[FURNITURE] = fixed | result.get(FURNITURE, False)
    return result


def marks_of(facts: Facts, kinds: Sequence[str], row: int) -> tuple[str, ...] | None:
    """The kinds of mark that matter on a scan; None if it was not searched for any."""
    if not kinds or not facts["width"][row]:
        return None
    return tuple(kind for kind in (*kinds, OTHER) if facts[kind][row])


def marked_lesion(facts: Facts, kinds: Sequence[str], row: int) -> bool | None:
    """Whether marks lie inside a scan's lesion; None if it has no mask, or was not searched."""
    if facts["marked_lesion"][row]:
        return True
    return False if kinds and facts["area"][row] else None


def marks_notes(facts: Facts, kinds: Sequence[str], rows: Ints) -> list[str]:
    """What a reader of results should know of the marks on these scans."""
    counts = Counter(kind for row in rows for kind in marks_of(facts, kinds, row) or ())
    notes = []
    if counts:
        listed = ", ".join(f"{kind} on {counts[kind]}" for kind in (*kinds, OTHER) if counts[kind])
        notes.append(
            f"Burnt-in marks were found: {listed} of {len(rows)} scans; "
            f"{_inside_lesions(facts, kinds, rows)}. `preprocess.remove_marks` fills them."
        )
    if furnished := int(facts[FURNITURE][rows].sum()):
        notes.append(
            f"{furnished} scans show the scanner's fixed furniture, such as a logo or a body "
            "marker. It is not counted among the marks."
        )
    return notes


def _inside_lesions(facts: Facts, kinds: Sequence[str], rows: Ints) -> str:
    answers = Counter(marked_lesion(facts, kinds, row) for row in rows)
    known = len(rows) - answers[None]
    if not known:
        return "without masks, it is unknown how many lie inside a lesion"
    among = f" of the {known} that have a mask" if answers[None] else ""
    return f"inside the lesion on {answers[True]}{among}"
