"""The four matrices of grey level by size: of runs (`rlm`), zones (`szm`), zones' distances to the
border (`dzm`) and dependence counts (`ngl`). They share their formulas."""

import numpy as np

from sonoselect import Array, Floats, Ints
from sonoselect_plugins.radiomics.region import Region, entropy

# Each family's tags, in the order of `_features`.
RUN_TAGS = (
    *("sre", "lre", "lgre", "hgre", "srlge", "srhge", "lrlge", "lrhge", "glnu", "glnu_norm"),
    *("rlnu", "rlnu_norm", "r_perc", "gl_var", "rl_var", "rl_entr"),
)
ZONE_TAGS = (
    *("sze", "lze", "lgze", "hgze", "szlge", "szhge", "lzlge", "lzhge", "glnu", "glnu_norm"),
    *("zsnu", "zsnu_norm", "z_perc", "gl_var", "zs_var", "zs_entr"),
)
DISTANCE_TAGS = (
    *("sde", "lde", "lgze", "hgze", "sdlge", "sdhge", "ldlge", "ldhge", "glnu", "glnu_norm"),
    *("zdnu", "zdnu_norm", "z_perc", "gl_var", "zd_var", "zd_entr"),
)
DEPENDENCE_TAGS = (
    *("lde", "hde", "lgce", "hgce", "ldlge", "ldhge", "hdlge", "hdhge", "glnu", "glnu_norm"),
    *("dcnu", "dcnu_norm", "dc_perc", "gl_var", "dc_var", "dc_entr", "dc_energy"),
)


def glrlm(region: Region, merged: bool) -> dict[str, float]:
    """The mean over the four directions, or the features of their `merged` matrix."""
    runs, pixels = [_runs(region.image.ravel(), step) for step in region.steps], len(region.levels)
    if merged:
        levels, lengths = map(np.concatenate, zip(*runs, strict=True))
        return _named(RUN_TAGS, _features(levels, lengths, len(runs) * pixels))
    return _named(RUN_TAGS, np.mean([_features(*each, pixels) for each in runs], axis=0))


def glszm(region: Region) -> dict[str, float]:
    zone_of_pixel, levels = region.zones
    return _named(ZONE_TAGS, _features(levels, np.bincount(zone_of_pixel), len(region.levels)))


def gldzm(region: Region) -> dict[str, float]:
    """A zone's distance is the fewest steps, along rows and columns, that lead out of the mask."""
    import cv2

    zone_of_pixel, levels = region.zones
    depths = cv2.distanceTransform(region.mask.view(np.uint8), cv2.DIST_L1, 3)[region.mask]
    distances = np.full(len(levels), region.mask.size)
    np.minimum.at(distances, zone_of_pixel, depths.astype(np.intp))
    return _named(DISTANCE_TAGS, _features(levels, distances, len(region.levels)))


def ngldm(region: Region) -> dict[str, float]:
    """A pixel's dependence count is 1 plus the number of its 8 neighbours that have its level."""
    alike = region.neighbours == region.levels.astype(region.neighbours.dtype)
    dependence = alike.sum(axis=0, dtype=np.uint8).astype(np.intp) + 1
    return _named(DEPENDENCE_TAGS, _features(region.levels, dependence, len(region.levels)))


def _runs(flat: Array, step: int) -> tuple[Ints, Ints]:
    """The level and length of each run. The image's empty border ends every line."""
    padded = np.concatenate([flat, np.zeros(-len(flat) % step, flat.dtype)])
    lines = padded.reshape(-1, step).T.ravel()
    ends = np.flatnonzero(lines[1:] != lines[:-1])
    levels, lengths = lines[ends[1:]], ends[1:] - ends[:-1]
    return levels[levels > 0].astype(np.intp), lengths[levels > 0]


def _features(levels: Ints, sizes: Ints, pixels: int) -> Floats:
    """From the grey level and the size of each run, zone or pixel."""
    # Only the sizes that occur get a column, since one zone can be as large as the lesion.
    occurs = np.bincount(sizes) > 0
    j = np.flatnonzero(occurs).astype(float)
    i = np.arange(1.0, levels.max() + 1)
    cells = (levels - 1) * len(j) + (occurs.cumsum() - 1)[sizes]
    joint = np.bincount(cells, minlength=len(i) * len(j)) / len(levels)
    matrix = joint.reshape(len(i), len(j))
    by_level, by_size = matrix.sum(axis=1), matrix.sum(axis=0)
    low_and_high, small_and_large = np.array([1 / i**2, i**2]), np.array([1 / j**2, j**2])
    level_uniformity, size_uniformity = by_level @ by_level, by_size @ by_size
    return np.array(
        [
            *small_and_large @ by_size,
            *low_and_high @ by_level,
            *(small_and_large @ matrix.T @ low_and_high.T).flat,
            level_uniformity * len(levels),
            level_uniformity,
            size_uniformity * len(levels),
            size_uniformity,
            len(levels) / pixels,
            by_level @ (i - by_level @ i) ** 2,
            by_size @ (j - by_size @ j) ** 2,
            entropy(joint),
            joint @ joint,
        ]
    )


def _named(tags: tuple[str, ...], values: Floats) -> dict[str, float]:
    """IBSI defines the last value, the energy, for dependence counts only."""
    return dict(zip(tags, values[: len(tags)].tolist(), strict=True))
