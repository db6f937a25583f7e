"""Class activation maps."""

import numpy as np

from sonoselect import Array, Heatmap
from sonoselect_plugins.networks.framing import Box

BLUR = 0.08  # Of the map's side.


def class_map(activations: Array, gradients: Array, box: Box) -> Heatmap:
    """How much each place of the last convolution adds to a class's score.

    Each activation is weighted by its own gradient. Under a pooled linear head this is the
    classic CAM; under a dense head on the flattened map, Grad-CAM's spatial mean would mix up
    places. Max pooling passes gradients to one cell in four, hence the blur, which takes the
    outside of the picture for no evidence. The map has twice as many rows and columns as the
    activations, since a small lesion can lie between two cells.
    """
    import cv2

    evidence = (activations.astype(np.float32) * gradients).sum(axis=-1, dtype=np.float32)
    smooth = cv2.GaussianBlur(
        evidence, (0, 0), BLUR * len(evidence), borderType=cv2.BORDER_CONSTANT
    )
    heat = np.maximum(cv2.resize(smooth, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), 0)
    return Heatmap(heat / max(float(heat.max()), 1e-12), box)
