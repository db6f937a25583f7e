"""A mask as a polygon."""

import numpy as np

from sonoselect.base.arrays import Ints, Mask


def polygon(mask: Mask, tolerance: float = 0.7) -> Ints:
    """The x and y of the corners of the mask's largest part, within `tolerance` pixels."""
    import cv2

    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = max(contours, key=cv2.contourArea)
    return np.asarray(cv2.approxPolyDP(largest, tolerance, closed=True)[:, 0], np.intp)
