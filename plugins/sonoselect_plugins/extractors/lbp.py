"""Local binary patterns, from mahotas."""

from functools import cache

import numpy as np
from pydantic import Field

from sonoselect import Extractor, Scan


class Lbp(Extractor):
    """The share of the lesion's pixels with each local binary pattern, rotations counted as one."""

    name = "lbp"

    radius: int = Field(2, ge=1, le=100)
    """From a pixel to its neighbours, in pixels."""
    points: int = Field(8, ge=2, le=12)
    """Neighbours on the circle. 8 give 36 patterns, and 12 give 352."""

    def extract(self, scan: Scan) -> dict[str, float]:
        from mahotas.features.lbp import lbp_transform

        margin = self.radius + 1
        box = scan.box(margin)
        # Unpadded, mahotas takes what lies beyond the scan's edge as black.
        image = np.pad(scan.image[box], margin, mode="edge")
        codes = lbp_transform(image, self.radius, self.points)
        inside = codes[margin:-margin, margin:-margin][scan.lesion[box]]
        shares = np.bincount(inside, minlength=2**self.points) / len(inside)
        return {f"{code:0{self.points}b}": shares[code] for code in _patterns(self.points)}

    def describe(self, column: str) -> str | None:
        if len(column) != self.points or set(column) - {"0", "1"}:
            return None
        brighter, arcs = column.count("1"), (column + column[0]).count("01")
        if arcs > 1:
            kind = "speckle" if arcs > 2 else "thin lines"
            return f"the share of {kind} in the echotexture (pattern {column})"
        if brighter in (0, self.points):
            return f"the share of {'dark' if brighter else 'bright'} spots in the echotexture"
        kind = "edges"
        if abs(brighter / self.points - 0.5) >= 0.25:
            kind = "dark corners" if 2 * brighter > self.points else "bright corners"
        return f"the share of {kind} in the echotexture (pattern {column})"


@cache
def _patterns(points: int) -> list[int]:
    """The codes that are the least of their rotations, which is how mahotas names them."""
    codes, turns = np.arange(2**points)[:, None], np.arange(points)
    rotations = (codes >> turns | codes << (points - turns)) % 2**points
    return [int(code) for code in np.unique(rotations.min(axis=1))]
