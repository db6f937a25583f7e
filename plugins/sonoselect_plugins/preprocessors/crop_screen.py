"""Cropping a screenshot to its scan."""

from sonoselect import Preprocessor, Scan


class CropScreen(Preprocessor):
    """Crops away the screen around the scan."""

    name = "crop-screen"
    shorthand = "crop_screen"

    def apply(self, scan: Scan) -> Scan:
        from sonoselect_plugins.preprocessors.screen import scan_area

        return scan.cropped(*scan_area(scan.image if scan.colour is None else scan.colour))
