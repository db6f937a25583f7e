"""CVAT's XML, version 1.1: "for images", and "for video" for the frames of one loop."""

from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

from sonoselect.base.arrays import Mask
from sonoselect.io.rasters import check_size
from sonoselect.io.shapes import (
    AnnotatedImage,
    Shape,
    Size,
    as_points,
    ellipse,
    from_runs,
    pasted,
    polygon_shape,
    polyline_shape,
    rectangle,
    rotated,
)


def parse(root: Element) -> list[AnnotatedImage]:
    if images := root.findall("image"):
        return [_image(each) for each in images]
    shapes = [
        replace(_shape(each, track.attrib["label"]), frame=int(each.attrib["frame"]) + 1)
        for track in root.findall("track")
        for each in track
        if each.get("outside") != "1"
    ]
    height, width = (root.findtext(f".//original_size/{side}") for side in ("height", "width"))
    return [AnnotatedImage(None, (int(height), int(width)) if height and width else None, shapes)]


def _image(saved: Element) -> AnnotatedImage:
    height, width = _numbers(saved, "height", "width")
    shapes = [_shape(each, each.attrib["label"]) for each in saved if each.tag != "tag"]
    return AnnotatedImage(saved.attrib["name"], (int(height), int(width)), shapes)


def _numbers(saved: Element, *names: str) -> list[float]:
    return [float(saved.attrib[name]) for name in names]


def _shape(saved: Element, category: str) -> Shape:
    degrees = float(saved.get("rotation", 0))
    if saved.tag in ("polygon", "polyline"):
        points = as_points(saved.attrib["points"].replace(";", ",").split(","))
        is_line = saved.tag == "polyline"
        return polyline_shape(category, points) if is_line else polygon_shape(category, points)
    if saved.tag == "box":
        corners = rectangle(*_numbers(saved, "xtl", "ytl", "xbr", "ybr"))
        return polygon_shape(category, rotated(corners, degrees), is_box=True)
    if saved.tag == "ellipse":
        points = ellipse(*_numbers(saved, "cx", "cy", "rx", "ry"))
        return polygon_shape(category, rotated(points, degrees))
    return Shape(category, partial(_runs, saved) if saved.tag == "mask" else None)


def _runs(saved: Element, size: Size) -> Mask:
    """CVAT counts along the rows of the mask's own box."""
    left, top, width, height = map(int, _numbers(saved, "left", "top", "width", "height"))
    check_size(height, width)
    counts = [int(count) for count in saved.attrib["rle"].split(",")]
    return pasted(from_runs(counts, (height, width)), left, top, size)
