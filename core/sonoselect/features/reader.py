"""From a sample to the scan that components see. Only here is it decided who sees its mask."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sonoselect.base.arrays import Array
from sonoselect.base.errors import MissingMask, PluginError, blame
from sonoselect.base.extractor import Perturbation
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.samples import LAYERS, Sample, Scan, Segmentation
from sonoselect.io.digests import digest
from sonoselect.io.reading import read_scan

MaskUse = Literal["unread", "shown", "attached", "box"]


@dataclass(frozen=True)
class Reader:
    """Reads a scan, preprocesses it, gives it any predicted mask, and perturbs it.

    `masks` is what becomes of the scan's own mask. It is "unread"; or "shown" to all, also to
    preprocessors; or "attached" after them, so that it moves no pixel; or reduced to its "box".
    """

    preprocessors: tuple[Preprocessor, ...] = ()
    masks: MaskUse = "shown"
    perturbations: tuple[Perturbation, ...] = ()

    @property
    def pixels_depend_on_mask(self) -> bool:
        return self.masks == "shown" and any(each.needs_mask() for each in self.preprocessors)

    def read(self, sample: Sample, segmentation: Segmentation | None = None) -> Scan:
        scan = _read_only(read_scan(sample, with_mask=self.masks != "unread"))
        for preprocessor in self.preprocessors:
            with blame(f'preprocessor "{preprocessor.name}"'):
                scan = self._preprocessed(scan, preprocessor)
        if self.masks == "box" and scan.mask is not None:
            box = np.zeros_like(scan.mask)
            box[scan.box()] = True
            scan = replace(scan, mask=None, given_box=box)
        if segmentation is not None:
            if segmentation.mask.shape != scan.image.shape:
                raise PluginError("its segmenter's mask has another shape than `scan.image`.")
            scan = replace(scan, mask=segmentation.mask, segmentation=segmentation)
        for perturbation in self.perturbations:
            # Seeded by pixels, so that a scan's file format makes no difference.
            rng = np.random.default_rng(int(digest(scan.image, perturbation), 16))
            scan = perturbation.apply(_read_only(scan), rng)
        return _read_only(scan)

    def _preprocessed(self, scan: Scan, preprocessor: Preprocessor) -> Scan:
        if not preprocessor.needs_mask():
            return _checked(preprocessor.apply(scan))
        if self.masks == "shown":
            if scan.mask is None:
                raise MissingMask.of(scan.given_box is not None)
            return _checked(preprocessor.apply(scan))
        result = _checked(preprocessor.apply(replace(scan, mask=None, given_box=None)))
        mask, box = (
            None if drawn is None else scan.moved(drawn, result.image.shape, result.window)
            for drawn in (scan.mask, scan.given_box)
        )
        return replace(result, mask=mask, given_box=box)


def _checked(scan: object) -> Scan:
    if not isinstance(scan, Scan) or np.ndim(scan.image) != 2 or scan.image.dtype != np.uint8:
        raise PluginError("return a Scan whose image is 8-bit grey: scan.with_image(pixels).")
    for name in LAYERS:
        if (layer := getattr(scan, name)) is not None and layer.shape[:2] != scan.image.shape:
            raise PluginError(
                f"the scan's `{name}` no longer fits its image. Change a scan's size with "
                "scan.cropped or scan.resized."
            )
    return _read_only(scan)


def _read_only(scan: Scan) -> Scan:
    """One scan serves several components, so none may change it."""

    def lock(array: Array) -> Array:
        locked = np.ascontiguousarray(array).view()
        locked.flags.writeable = False
        return locked

    extras = {k: lock(v) if isinstance(v, np.ndarray) else v for k, v in scan.extras.items()}
    return replace(scan.mapped(lock), extras=extras)
