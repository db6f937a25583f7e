"""ImageJ's ROI files, alone or as the zip archive that the ROI Manager saves."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from sonoselect.base.arrays import Floats
from sonoselect.io.shapes import (
    AnnotatedImage,
    Shape,
    as_points,
    ellipse,
    fill,
    polygon_shape,
    polyline_shape,
    rectangle,
)

AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d+)+")


def parse(files: dict[str, bytes]) -> list[AnnotatedImage]:
    """`files` are by name. In an archive, a name that the user gave is the ROI's category."""
    shapes = []
    for name, content in files.items():
        roi = ImagejRoi.frombytes(content)
        is_named = len(files) > 1 and not AUTOMATIC_NAME.fullmatch(name)
        frame = max(roi.position, roi.z_position, roi.t_position) or None
        shapes.append(replace(_shape(roi, name if is_named else ""), frame=frame))
    return [AnnotatedImage(None, None, shapes)]


def _shape(roi: ImagejRoi, category: str) -> Shape:
    left, top, right, bottom = _bounds(roi)
    if roi.multi_coordinates is not None:
        return Shape(category, partial(fill, roi.path2coords(roi.multi_coordinates)))
    if roi.roitype == ROI_TYPE.RECT and roi.subtype not in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return polygon_shape(category, rectangle(left, top, right, bottom), is_box=True)
    if roi.roitype == ROI_TYPE.OVAL:
        radii = (right - left) / 2, (bottom - top) / 2
        return polygon_shape(category, ellipse(left + radii[0], top + radii[1], *radii))
    if roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        points = as_points(roi.coordinates())
        points = _spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT else points
        return polygon_shape(category, points, is_box=roi.subtype == ROI_SUBTYPE.ROTATED_RECT)
    if roi.roitype in (ROI_TYPE.FREELINE, ROI_TYPE.POLYLINE):
        # The points of lines, unlike those of areas, are the centres of pixels.
        return polyline_shape(category, as_points(roi.coordinates()) + 0.5)
    return Shape(category, None)


def _bounds(roi: ImagejRoi) -> tuple[float, float, float, float]:
    if roi.subpixelrect and roi.widthd > 0:
        return roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd
    return roi.left, roi.top, roi.right, roi.bottom


def _spline(knots: Floats) -> Floats:
    """The file keeps only the knots of "Fit Spline", which are spaced by root distance."""
    from scipy.interpolate import CubicSpline

    ring = np.vstack([knots, knots[:1]])
    steps = np.maximum(np.linalg.norm(np.diff(ring, axis=0), axis=1) ** 0.5, 1e-3)
    places = np.concatenate([[0], np.cumsum(steps)])
    curve = CubicSpline(places, ring, bc_type="periodic")
    return np.asarray(curve(np.linspace(0, places[-1], 500, endpoint=False)))
