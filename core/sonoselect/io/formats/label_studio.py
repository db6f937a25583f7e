"""Label Studio's JSON and JSON-MIN. Coordinates are percentages of the width and the height."""

import io
import re
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from sonoselect.base.arrays import Mask
from sonoselect.io.shapes import (
    AnnotatedImage,
    Shape,
    Size,
    as_points,
    ellipse,
    polygon_shape,
    rectangle,
    rotated,
)

Json = dict[str, Any]
UPLOAD_PREFIX = re.compile(r"^/data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?")


def is_task(item: Any) -> bool:
    is_full = isinstance(item, dict) and "data" in item and "annotations" in item
    return is_full or (isinstance(item, dict) and "annotation_id" in item)


def parse(tasks: list[Json]) -> list[AnnotatedImage]:
    return [_image(task) for task in tasks]


def _image(task: Json) -> AnnotatedImage:
    name = _name(task.get("data", task))
    readings = _annotations(task) if "data" in task else [_short_regions(task)]
    if len(readings) > 1:
        fault = f"it has {len(readings)} annotations. Keep one, or mark one as the ground truth."
        return AnnotatedImage(name, None, fault=fault)
    regions = readings[0] if readings else []
    sizes = [_size(region) for region in regions]
    return AnnotatedImage(name, sizes[0] if sizes else None, [_shape(each) for each in regions])


def _name(data: Json) -> str:
    """The key of the image is the user's choice, and its value an address."""
    texts = [value for value in data.values() if isinstance(value, str)]
    files = [text for text in texts if re.search(r"(?i)\.(png|jpe?g|bmp|tiff?|dcm)($|\?)", text)]
    address = urlsplit(data.get("image") or (files or texts)[0])
    if local := parse_qs(address.query).get("d"):
        return local[0]
    return UPLOAD_PREFIX.sub("", unquote(address.path))


def _annotations(task: Json) -> list[list[Json]]:
    """The regions of each annotation that counts."""
    finished = [each for each in task["annotations"] if not each.get("was_cancelled")]
    chosen = [each for each in finished if each.get("ground_truth")] or finished
    return [_regions(each["result"]) for each in chosen]


def _regions(results: list[Json]) -> list[Json]:
    """A region's shape and its label may be two results with one id."""
    merged: dict[object, Json] = {}
    for index, result in enumerate(results):
        if "original_width" in result:
            merged.setdefault(result.get("id", index), {}).update(result | result["value"])
    return list(merged.values())


def _short_regions(task: Json) -> list[Json]:
    items = [item for value in task.values() if isinstance(value, list) for item in value]
    return [item for item in items if isinstance(item, dict) and "original_width" in item]


def _size(region: Json) -> Size:
    return int(region["original_height"]), int(region["original_width"])


def _shape(region: Json) -> Shape:
    labels = [value[0] for key, value in region.items() if key.endswith("labels") and value]
    category = str(labels[0]) if labels else ""
    scale, degrees = np.array(_size(region)[::-1]) / 100, float(region.get("rotation") or 0)
    if "rle" in region:
        return Shape(category, partial(_brush, region["rle"]))
    if "points" in region:
        return polygon_shape(category, as_points(region["points"]) * scale)
    if "radiusX" in region:  # Its x and y are its centre.
        points = ellipse(*(region[key] for key in ("x", "y", "radiusX", "radiusY")))
        return polygon_shape(category, rotated(points * scale, degrees))
    if "height" in region:  # It turns about its top left corner.
        x, y = region["x"], region["y"]
        corners = rectangle(x, y, x + region["width"], y + region["height"]) * scale
        return polygon_shape(category, rotated(corners, degrees, corners[0]), is_box=True)
    return Shape(category, None)


def _brush(packed: list[int], size: Size) -> Mask:
    """RGBA bytes as a stream of bits: a header, then blocks that repeat one value or list many."""
    bits = io.StringIO("".join(f"{byte:08b}" for byte in bytes(packed)))

    def read(count: int) -> int:
        return int(bits.read(count), 2)

    total, value_bits = read(32), read(5) + 1
    length_bits = [read(4) + 1 for _ in range(4)]
    if total != 4 * size[0] * size[1]:
        raise ValueError("a brush stroke has another size than its image")
    values = bytearray()
    while len(values) < total:
        repeats = read(1)
        length = read(length_bits[read(2)]) + 1
        if repeats:
            values += bytes([read(value_bits)]) * length
        else:
            values += bytes(read(value_bits) for _ in range(length))
    alpha = np.frombuffer(values, np.uint8, total)[3::4].reshape(size)
    return np.asarray(alpha > alpha.max() // 2)
