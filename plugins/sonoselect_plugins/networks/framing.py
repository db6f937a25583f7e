"""The picture that a network is shown."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from sonoselect import Options, Perturbation, Pixels, Scan
from sonoselect_plugins.networks.runtime import Precision, fastest_precision

Box = tuple[int, int, int, int]


class NetworkOptions(Options):
    """Options of everything that runs a pretrained network."""

    region: Literal["lesion", "whole"] = "lesion"
    """The mask's box and a margin, stretched to a square; or the whole scan, padded to one."""
    margin: int = Field(30, ge=0)
    """Pixels around the mask's box. A tight crop cuts off the shadow."""
    size: int = Field(256, ge=32, le=1024, multiple_of=32)
    """The side of the network's input, in pixels."""
    precision: Precision = Field(default_factory=fastest_precision)
    """By default bfloat16 where the CPU has it, else float32."""
    weights: Path | None = None
    """A local copy of the pretrained model.safetensors, in place of the download."""

    def needs_mask(self) -> bool:
        return self.region == "lesion"

    def box(self, scan: Scan) -> Box:
        """(top, left, bottom, right) of what is shown. Padding keeps the skin at the top."""
        if self.region == "lesion":
            rows, columns = scan.box(self.margin)
            return rows.start, columns.start, rows.stop, columns.stop
        height, width = scan.image.shape
        side = max(height, width)
        left = -((side - width) // 2)
        return 0, left, side, left + side

    def picture(self, scan: Scan) -> Pixels:
        """Size x size x 1."""
        import cv2

        top, left, bottom, right = self.box(scan)
        part = scan.image[top:bottom, max(left, 0) : right]
        before = max(-left, 0)
        part = np.pad(
            part, ((0, bottom - top - len(part)), (before, right - left - before - part.shape[1]))
        )
        method = cv2.INTER_AREA if min(part.shape) > self.size else cv2.INTER_LINEAR
        resized = cv2.resize(part, (self.size, self.size), interpolation=method)
        return np.asarray(resized, np.uint8)[..., None]


class Mirror(Perturbation):
    """The probe turned round."""

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        return scan.mapped(lambda layer: layer[:, ::-1])


class Augment(Perturbation):
    """What another sonographer might have recorded: mirrored, tilted, zoomed, at another gain.

    Never upside down: depth gives shadows and enhancement their meaning. Odd seeds mirror.
    """

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        import cv2

        height, width = scan.image.shape
        warp = cv2.getRotationMatrix2D(
            ((width - 1) / 2, (height - 1) / 4), rng.uniform(-8, 8), rng.uniform(0.9, 1.15)
        )
        warp[:, 2] = warp[:, 2] + rng.uniform(-0.05, 0.05, 2) * (width, height)
        if self.seed % 2:
            warp[0] = (0, 0, width - 1) - warp[0]
        gain = 255 * rng.uniform(0.85, 1.15) * np.linspace(0, 1, 256) ** rng.uniform(0.8, 1.25)
        image = cv2.LUT(scan.image, gain.clip(0, 255).round().astype(np.uint8))
        image = cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
        mask = None
        if scan.mask is not None:
            moved = cv2.warpAffine(scan.mask.view(np.uint8), warp, (width, height), flags=0)
            if not (mask := moved > 0).any():
                return scan
        return Scan(np.asarray(image, np.uint8), mask, scan.pixel_size_mm, id=scan.id)
