"""Randomness that goes with a scan."""

from sonoselect import Extractor, Scan, digest


class PixelSeed(Extractor):
    """A seed that depends on a scan's pixels alone, so not on its name, mask or batch."""

    name = "pixel-seed"

    def needs_mask(self) -> bool:
        return False

    def describe(self, column: str) -> str:
        return "a random number"

    def extract(self, scan: Scan) -> dict[str, float]:
        return {"seed": int(digest(scan.image), 16) % 2**48}
