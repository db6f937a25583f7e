"""Removing what the scanner drew into the image."""

from collections.abc import Mapping

from sonoselect import Mask, Preprocessor, Scan


class RemoveMarks(Preprocessor):
    """Finds burnt-in calipers, text and colour, and fills them from their surroundings."""

    name = "remove-marks"
    shorthand = "remove_marks"
    mark_kinds = ("calipers", "text", "colour")

    @classmethod
    def find_marks(cls, scan: Scan) -> Mapping[str, Mask]:
        from sonoselect_plugins.preprocessors.marks import find_marks, grown

        marks = find_marks(scan.image if scan.colour is None else scan.colour)
        return {kind: grown(getattr(marks, kind)) for kind in cls.mark_kinds}

    def apply(self, scan: Scan) -> Scan:
        from sonoselect_plugins.preprocessors.marks import fill_marks, find_marks

        marked = scan.marks
        if marked is None:
            marked = find_marks(scan.image if scan.colour is None else scan.colour).pixels
        return scan.with_image(fill_marks(scan.image, marked))
