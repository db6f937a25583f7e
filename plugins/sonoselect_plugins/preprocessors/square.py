"""Square scans, for networks."""

from sonoselect import Preprocessor, Scan


class Square(Preprocessor):
    """Crops to a square that keeps the skin and the whole lesion; pads, where masks are hidden."""

    name = "square"
    shorthand = "square"

    def needs_mask(self) -> bool:
        return True

    def apply(self, scan: Scan) -> Scan:
        height, width = scan.image.shape
        side, centre = max(height, width), width // 2
        if scan.mask is not None:
            rows, columns = scan.box()
            side = max(min(height, width), rows.stop, columns.stop - columns.start)
            centre = (columns.start + columns.stop) // 2
        left = -((side - width) // 2)
        if side < width:
            left = min(max(centre - side // 2, 0), width - side)
        return scan.cropped(slice(0, side), slice(left, left + side))
