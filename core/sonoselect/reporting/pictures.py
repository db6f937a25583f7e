"""Scans as small pictures, with contours and activation maps drawn over them."""

import base64

import numpy as np

from sonoselect.base.arrays import Array, Ints, Mask, Pixels
from sonoselect.base.method import Heatmap

# As blue, green and red.
READER, PROPOSED, PREDICTED = (80, 255, 80), (255, 255, 0), (255, 60, 255)


def thumbnail(
    image: Pixels,
    mask: Mask | None = None,
    heatmap: Heatmap | None = None,
    side: int = 240,
    contour: Ints | None = None,
    mask_colour: tuple[int, int, int] = READER,
) -> str:
    """A JPEG data address. The mask's contour is green by default, the regions that the map
    proposes are cyan, and a predicted `contour`, as the x and y of its corners, is magenta."""
    import cv2

    scale = side / max(image.shape)
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    picture: Array = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)

    def trace(region: Array, colour: tuple[int, int, int]) -> None:
        contours, _ = cv2.findContours(
            region.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
        )
        cv2.drawContours(picture, contours, -1, colour, thickness=max(side // 280, 1))

    if heatmap is not None:
        heat = heatmap.over(picture.shape[:2], scale)
        tint = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
        cover = 0.35 * heat[..., None]
        picture = (picture * (1 - cover) + tint * cover).astype(np.uint8)
        trace(heatmap.regions(picture.shape[:2], scale), PROPOSED)
    if mask is not None:
        scaled = cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA)
        trace(scaled > 127, mask_colour)
    if contour is not None:
        corners = np.rint((contour + 0.5) * scale - 0.5).astype(np.int32)
        cv2.polylines(picture, [corners], isClosed=True, color=PREDICTED, lineType=cv2.LINE_AA)
    return data_address(
        "image/jpeg", cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    )


def data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
