"""Echo pattern, posterior shadow or enhancement, and distortion of the tissue around."""

import math

import numpy as np

from sonoselect import Array, Extractor, Mask, Scan
from sonoselect_plugins.descriptors.curves import Curve
from sonoselect_plugins.descriptors.region import (
    SURROUNDINGS,
    DescriptorOptions,
    blur,
    distances,
    orientation,
)

EDGE = 4  # Pixels on either side of the contour that belong to neither lesion nor tissue.
DEPTHS = {"near": (2, 16), "far": (16, 44)}
MEANINGS = {
    "level": "echogenicity of the lesion",
    "darkness": "hypoechoic, compared with the surrounding tissue",
    "dark_core": "centre darker than the rest of the lesion",
    "anechoic_share": "share of the lesion that is anechoic",
    "heterogeneity": "heterogeneous echo pattern",
    "heterogeneity_fine": "heterogeneous echo pattern, at a fine scale",
    "heterogeneity_medium": "heterogeneous echo pattern, at a medium scale",
    "heterogeneity_coarse": "heterogeneous echo pattern, at a coarse scale",
    "patchiness": "patchy rather than finely speckled echoes",
    "speckle_to_tissue": "speckle in the lesion, compared with the surrounding tissue",
    "bright_foci": "echogenic foci, such as calcifications",
    "attenuation": "loss of echoes from the top of the lesion to its bottom",
    "layering": "internal echoes parallel to the skin",
    "coherence": "internal echoes that share a direction",
    "tissue_level": "echogenicity of the surrounding tissue",
    "tissue_heterogeneity": "heterogeneous surrounding tissue",
    "tissue_fine": "fine texture of the surrounding tissue",
    "tissue_medium": "coarser texture of the surrounding tissue",
    "tissue_layering": "surrounding tissue planes parallel to the skin",
    "tissue_coherence": "well-defined surrounding tissue planes",
    "tissue_obliquity": "oblique surrounding tissue planes, as in architectural distortion",
    "anterior_level": "echogenicity of the tissue in front of the lesion",
    "anterior_layering": "intact tissue planes in front of the lesion",
    "lateral_level": "echogenicity of the tissue beside the lesion",
    "lateral_layering": "intact tissue planes beside the lesion",
    "enhancement": "posterior enhancement",
    "shadow": "posterior shadowing",
    "edge_shadows": "edge shadowing",
    "streaks": "combined posterior pattern",
    "posterior_level": "echogenicity behind the lesion",
    "posterior_layering": "intact tissue planes behind the lesion",
}


class Echo(DescriptorOptions, Extractor):
    """Brightness, texture and layering in, behind and around the lesion, free of gain and zoom."""

    name = "echo"

    def describe(self, column: str) -> str | None:
        name, _, depth = column.rpartition("_")
        if depth in DEPTHS and name in MEANINGS:
            return f"{MEANINGS[name]} ({depth})"
        return MEANINGS.get(column)

    def extract(self, scan: Scan) -> dict[str, float]:
        region = self.region(scan)
        return echo_features(region.grey, region.contour)


def echo_features(grey: Array, contour: Curve) -> dict[str, float]:
    """A region that lies beyond the picture counts as the tissue around the lesion."""
    distance, direction = distances(contour, grey.shape), orientation(grey)
    layering, coherence = -direction.real, np.abs(direction)
    lesion = distance <= max(-EDGE, distance.min() / 2)
    around = (distance > EDGE) & (distance < SURROUNDINGS)
    soft, softer = blur(grey, 2), blur(grey, 5)
    speckle, patches = grey - soft, soft - softer
    inner, tissue = grey[lesion], _mean(grey, around, 0.5)
    level, fine = float(inner.mean()), float(speckle[lesion].std()) + 1e-3

    rows, columns = np.arange(grey.shape[0])[:, None], np.arange(grey.shape[1])[None]
    down = rows - np.nonzero(lesion)[0].mean()
    half = np.ptp(contour.real) / 2 + 1e-6
    across = (columns - contour.real.min()) / half - 1
    aside, outside = np.abs(across), distance > EDGE
    above, flanks = (down < 0) & (aside < 0.7), outside & (aside > 1) & (np.abs(down) < 18)
    features = {
        "level": level,
        "darkness": tissue - level,
        "dark_core": level - _mean(grey, distance <= distance.min() / 2),
        "anechoic_share": float(np.mean(inner < 0.08)),
        "heterogeneity": float(inner.std()),
        "heterogeneity_fine": fine,
        "heterogeneity_medium": float(patches[lesion].std()),
        "heterogeneity_coarse": float(softer[lesion].std()),
        "patchiness": math.log((patches[lesion].std() + 1e-3) / fine),
        "speckle_to_tissue": math.log(fine / (_mean(np.abs(speckle), around) + 1e-3)),
        "bright_foci": float(np.percentile(speckle[lesion], 99)) / fine,
        "attenuation": _mean(grey, lesion & (down < 0), level)
        - _mean(grey, lesion & (down > 0), level),
        "layering": _mean(layering, lesion),
        "coherence": _mean(coherence, lesion),
        "tissue_level": tissue,
        "tissue_heterogeneity": _mean(np.abs(grey - tissue), around),
        "tissue_fine": _mean(np.abs(speckle), around),
        "tissue_medium": _mean(np.abs(patches), around),
        "tissue_layering": _mean(layering, around),
        "tissue_coherence": _mean(coherence, around),
        "tissue_obliquity": _mean(np.abs(direction.imag), around),
        "anterior_level": _mean(grey, around & above, tissue),
        "anterior_layering": _mean(layering, outside & above),
        "lateral_level": _mean(grey, flanks, tissue),
        "lateral_layering": _mean(layering, flanks),
    }
    for depth, (start, stop) in DEPTHS.items():
        band = (rows > contour.imag.max() + start) & (rows <= contour.imag.max() + stop)
        behind = _mean(grey, band & (aside < 0.6), tissue)
        beside = _mean(grey, band & (aside > 1.1), behind)
        edges = _mean(grey, band & (np.abs(aside - 0.95) < 0.15), (behind + beside) / 2)
        strip = grey[band[:, 0]][:, aside[0] < 0.9]
        beams = strip.mean(axis=0) if strip.size else np.array([behind])
        features |= {
            f"enhancement_{depth}": behind - beside,
            f"shadow_{depth}": beside - float(np.percentile(beams, 10)),
            f"edge_shadows_{depth}": (behind + beside) / 2 - edges,
            f"streaks_{depth}": float(beams.std()),
            f"posterior_level_{depth}": behind,
            f"posterior_layering_{depth}": _mean(layering, band & (aside < 0.6)),
        }
    return features


def _mean(values: Array, region: Mask, otherwise: float = 0) -> float:
    return float(values[region].mean()) if region.any() else otherwise
