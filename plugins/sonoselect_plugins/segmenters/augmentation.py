"""Training views of a scan. In each, a scan with no lesion gets an empty mask."""

import numpy as np

from sonoselect import Array, Mask, Perturbation, Pixels, Scan
from sonoselect_plugins.segmenters.boxes import box_of, cut, largest_part, sides, with_margin

BOX_ERROR, LARGEST_BOX_ERROR = 0.07, 0.3  # Of the box's sides.
MARK_CONTRAST, MARK_GREY = 55, 130


class WholeFrame(Perturbation):
    """The scan as it is, or as another hospital might have taken it."""

    augmented: bool = False

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        image, mask = scan.image, _mask(scan)
        if not self.augmented:
            return Scan(image, mask)
        image, mask = _reframed(_without_marks(image), mask, rng)
        image = _with_shadows(_regraded(image, rng), mask, rng)
        return Scan(image[:, ::-1], mask[:, ::-1])


class LesionCrop(Perturbation):
    """The lesion's surroundings, from a box that is as far off as a predicted one."""

    augmented: bool = False

    def apply(self, scan: Scan, rng: np.random.Generator) -> Scan:
        image, mask = scan.image, largest_part(scan.lesion)
        if self.augmented:
            image, mask = _regraded(_without_marks(image), rng)[:, ::-1], mask[:, ::-1]
        box, outwards = box_of(mask), np.array([-1, -1, 1, 1])
        errors = BOX_ERROR * (rng.laplace(size=4) + 0.7 * rng.normal() * outwards)
        errors = errors.clip(-LARGEST_BOX_ERROR, LARGEST_BOX_ERROR)
        crop = with_margin(box + errors * np.tile(sides(box), 2))
        return Scan(cut(image, crop), cut(mask, crop))


def _mask(scan: Scan) -> Mask:
    return np.zeros(scan.image.shape, bool) if scan.mask is None else scan.mask


def _without_marks(image: Pixels) -> Pixels:
    """Thin bright strokes are filled everywhere, so that no trace of filling marks the lesion."""
    import cv2

    strokes = (cv2.subtract(image, cv2.medianBlur(image, 7)) > MARK_CONTRAST) & (image > MARK_GREY)
    grown = cv2.dilate(strokes.astype(np.uint8), np.ones((3, 3), np.uint8))
    return np.asarray(cv2.inpaint(image, grown, 2, cv2.INPAINT_TELEA), np.uint8)


def _regraded(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Another black level, gain and gamma."""
    darkest, brightest = np.percentile(image[::4, ::4], [1, 99.5])
    white = max(brightest, 100) * rng.uniform(1, 1.3)
    levels = ((np.arange(256) - darkest * rng.random()) / white).clip(0, 1)
    table = 255 * levels ** np.exp(rng.uniform(-0.3, 0.5))
    return np.asarray(table.astype(np.uint8)[image])


def _reframed(image: Pixels, mask: Mask, rng: np.random.Generator) -> tuple[Pixels, Mask]:
    """A shallower frame, a little narrower or up to twice as wide. The lesion stays whole."""
    height, width = image.shape
    middle = [0, width // 2, 1, width // 2]
    top, left, bottom, right = map(int, box_of(mask) if mask.any() else middle)
    shallowest = min(height, max(bottom + 0.3 * (bottom - top), 0.55 * height))
    depth = int(rng.uniform(shallowest, height))
    image, mask = image[:depth], mask[:depth]
    clearance = (right - left) // 8 + 3
    left, right = max(left - clearance, 0), min(right + clearance, width)
    extra = int(width * rng.uniform(-0.2, 1.1))
    if extra < 0:
        start = int(min(left, -extra * rng.random()))
        kept = np.s_[:, start : max(right, width + extra + start)]
        return image[kept], mask[kept]
    # Each strip of lesion-free tissue starts at the frame's edge.
    strips = [image[:, :left], image[:, right:][:, ::-1]]
    usable = [strip for strip in strips if strip.shape[1] > width // 10]
    if not usable:
        return image, mask
    before = int(extra * rng.random())
    after = extra - before
    parts = [_reflected(usable[0], before), image, _reflected(usable[-1], after)[:, ::-1]]
    return np.hstack(parts), np.pad(mask, ((0, 0), (before, after)))


def _reflected(strip: Pixels, width: int) -> Pixels:
    """What continues a strip to its left."""
    return np.pad(strip, ((0, 0), (width, 0)), "symmetric")[:, :width]


def _with_shadows(image: Pixels, mask: Mask, rng: np.random.Generator) -> Pixels:
    """Up to two acoustic shadows beside the lesion, as from a rib or a ligament."""
    height, width = image.shape
    down, across = np.arange(height)[:, None] / height, np.arange(width) / width
    shaded: Array = image.astype(np.float32)
    for _ in range(rng.integers(3)):
        beam = np.exp(-(((across - rng.random()) / rng.uniform(0.02, 0.1)) ** 4))
        shadow = beam * ((down - rng.uniform(-0.3, 0.6)) / rng.uniform(0.05, 0.3)).clip(0, 1)
        if shadow[mask].sum() <= 0.1 * mask.sum():
            shaded *= 1 - rng.uniform(0.4, 0.9) * shadow
    return shaded.astype(np.uint8)
