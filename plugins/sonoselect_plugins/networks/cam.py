"""Class activation maps."""

import numpy as np

from sonoselect import Array, Heatmap
from sonoselect_plugins.networks.framing import Box


def class_map(activations: Array, gradients: Array, box: Box) -> Heatmap:
    """How much each place of the last convolution adds to a class's score.

    Each activation is weighted by its own gradient. Under a pooled linear head this is the
    classic CAM; under a dense head on the flattened map, Grad-CAM's spatial mean would mix up
    places. Max pooling passes gradients to one cell in four, hence the blur.
    """
    import cv2

    evidence = (activations.astype(np.float32) * gradients).sum(axis=-1, dtype=np.float32)
    heat = np.maximum(cv2.GaussianBlur(evidence, (0, 0), len(evidence) / 16), 0)
    return Heatmap(heat / max(float(heat.max()), 1e-12), box)
