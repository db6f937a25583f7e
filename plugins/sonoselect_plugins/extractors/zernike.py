"""Zernike moments of the mask, from mahotas."""

import re

import numpy as np
from pydantic import Field

from sonoselect import Extractor, Scan

# What a moment responds to, by how often its pattern repeats around the centre.
FORMS = {
    0: "the ring-like spread of the shape",
    1: "the lopsidedness of the shape",
    2: "the elongation of the shape",
}


class Zernike(Extractor):
    """Magnitudes of the mask's Zernike moments: its form, whatever its place, size and turn."""

    name = "zernike"

    degree: int = Field(8, ge=2, le=20)
    """The highest radial degree. 8 gives 23 features."""

    def extract(self, scan: Scan) -> dict[str, float]:
        from mahotas.features import zernike_moments

        mask = scan.lesion[scan.box()]
        rows, columns = np.nonzero(mask)
        centre = rows.mean(), columns.mean()
        radius = np.hypot(rows - centre[0], columns - centre[1]).max() + 0.5
        values = zernike_moments(mask, radius, self.degree, centre)
        orders = [(n, m) for n in range(self.degree + 1) for m in range(n % 2, n + 1, 2)]
        # Degrees 0 and 1 are the same for every mask, since it is centred and normalised.
        return {f"n{n}_m{m}": v for (n, m), v in zip(orders, values, strict=True) if n > 1}

    def describe(self, column: str) -> str | None:
        if not (orders := re.fullmatch(r"n(\d+)_m(\d+)", column)):
            return None
        degree, repetition = map(int, orders.groups())
        form = FORMS.get(repetition, f"the tendency of the shape to have {repetition} lobes")
        return f"{form} (level of detail {degree})"
