"""Removing what the scanner drew into the image."""

from collections.abc import Mapping

from sonoselect import Mask, Pixels, Preprocessor, Scan


class RemoveMarks(Preprocessor):
    """Finds burnt-in calipers, text, colour and logos, and fills them from their surroundings."""

    name = "remove-marks"
    shorthand = "remove_marks"
    mark_kinds = ("calipers", "text", "colour")

    allow_for_speckle: bool = True
    """In raw speckle, as from RF data, take only what is brighter than the speckle for a mark."""

    @classmethod
    def find_marks(cls, scan: Scan) -> Mapping[str, Mask]:
        from sonoselect_plugins.preprocessors.mark_kinds import sort_marks
        from sonoselect_plugins.preprocessors.marks import find_marks, grown

        picture = _as_shown(scan)
        kinds = sort_marks(picture, find_marks(picture))
        return {kind: grown(pixels) for kind, pixels in kinds.items()}

    def apply(self, scan: Scan) -> Scan:
        from sonoselect_plugins.preprocessors.marks import fill_marks, find_marks

        marked = scan.marks
        if marked is None:
            marked = find_marks(_as_shown(scan), self.allow_for_speckle).pixels
        return scan.with_image(fill_marks(scan.image, marked))


def _as_shown(scan: Scan) -> Pixels:
    return scan.image if scan.colour is None else scan.colour
