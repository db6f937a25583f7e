"""Each feature in words that a radiologist knows. A higher value means more of what is named."""

from sonoselect_plugins.radiomics import sizes

MORPHOLOGY = {
    "area": "the lesion's area",
    "area_approx": "the lesion's area in whole pixels",
    "perimeter": "the length of the margin",
    "perimeter_to_area": "the length of the margin for the lesion's area",
    "compactness": "the compactness of the shape",
    "sph_dispr": "the length of the margin compared with a circle's",
    "sphericity": "the likeness of the shape to a circle",
    "asphericity": "the departure of the shape from a circle",
    "com": "the lopsidedness of the internal echoes",
    "diam": "the largest diameter",
    "pca_maj_axis": "the length of the long axis",
    "pca_min_axis": "the length of the short axis",
    "pca_elongation": "the ratio of the short axis to the long axis",
    "area_dens_aabb": "the share of its upright box that the lesion fills",
    "area_dens_ombb": "the share of its tightest box that the lesion fills",
    "area_dens_aee": "the likeness of the shape to an oval",
    "area_dens_conv_hull": "the solidity of the shape (freedom from indentations)",
    "perimeter_dens_conv_hull": "the irregularity of the margin",
    "integ_int": "the lesion's area times its echogenicity",
}
DISTRIBUTION = {
    "mean": "the mean echogenicity",
    "var": "the heterogeneity of the echoes (variance)",
    "skew": "the excess of bright outliers among the echoes",
    "kurt": "the frequency of extreme echoes",
    "median": "the median echogenicity",
    "min": "the echogenicity of the darkest point",
    "p10": "the echogenicity of the darkest tenth",
    "p90": "the echogenicity of the brightest tenth",
    "max": "the echogenicity of the brightest point",
    "iqr": "the heterogeneity of the echoes (interquartile range)",
    "range": "the range from the darkest echo to the brightest",
    "mad": "the heterogeneity of the echoes (around the mean)",
    "rmad": "the heterogeneity of the echoes (without extremes)",
    "medad": "the heterogeneity of the echoes (around the median)",
    "cov": "the echoes' heterogeneity for their mean brightness",
    "qcod": "the echoes' heterogeneity for their typical brightness",
}
INTENSITY = DISTRIBUTION | {
    "energy": "the total strength of the echoes",
    "rms": "the typical strength of the echoes",
}
HISTOGRAM = {tag: f"{words} in grey levels" for tag, words in DISTRIBUTION.items()} | {
    "mode": "the most common grey level",
    "entropy": "the variety of grey levels",
    "uniformity": "the uniformity of the grey levels",
    "max_grad": "the steepest rise of the grey-level histogram",
    "max_grad_g": "the grey level at which the histogram rises most",
    "min_grad": "the gentleness of the histogram's steepest fall",
    "min_grad_g": "the grey level at which the histogram falls most",
}
COOCCURRENCE = {
    "joint_max": "the dominance of one pattern in the echotexture",
    "joint_avg": "the mean grey level of the echotexture",
    "joint_var": "the spread of grey levels in the echotexture",
    "joint_entr": "the disorder of the echotexture",
    "diff_avg": "the mean difference between neighbouring echoes",
    "diff_var": "the unevenness of local contrast",
    "diff_entr": "the variety of local contrasts",
    "sum_avg": "the mean brightness of neighbouring echoes",
    "sum_var": "the spread of local brightness",
    "sum_entr": "the variety of local brightness",
    "energy": "the uniformity of the echotexture",
    "contrast": "the contrast between neighbouring echoes",
    "dissimilarity": "the dissimilarity of neighbouring echoes",
    "inv_diff": "the homogeneity of the echotexture",
    "inv_diff_norm": "the homogeneity of the echotexture for its grey range",
    "inv_diff_mom": "the smoothness of the echotexture",
    "inv_diff_mom_norm": "the smoothness of the echotexture for its grey range",
    "inv_var": "the share of slight differences between neighbouring echoes",
    "corr": "the likeness of neighbouring echoes",
    "auto_corr": "the tendency of bright echoes to lie together",
    "clust_tend": "the grouping of echoes into bright and dark patches",
    "clust_shade": "the excess of bright patches over dark ones",
    "clust_prom": "the prominence of very bright or very dark patches",
    "info_corr1": "the independence of neighbouring echoes",
    "info_corr2": "the predictability of an echo from its neighbour",
}
TONES = {
    "coarseness": "the coarseness of the echotexture",
    "contrast": "the contrast of echoes with their surroundings",
    "busyness": "the rapidity of changes between bright and dark",
    "complexity": "the complexity of the echotexture",
    "strength": "the distinctness of the echotexture's pattern",
}


def _by_size(
    tags: tuple[str, ...], things: str, small: str, large: str, size: str
) -> dict[str, str]:
    words = [
        *(f"the share of {kind} {things}" for kind in (small, large, "dark", "bright")),
        *(f"the share of {a}, {b} {things}" for a in (small, large) for b in ("dark", "bright")),
        f"the number of {things} of like brightness",
        f"the likeness in brightness of the {things}",
        f"the number of {things} of like {size}",
        f"the likeness in {size} of the {things}",
        f"the number of {things} for the area",
        f"the spread in brightness of the {things}",
        f"the spread in {size} of the {things}",
        f"the variety in brightness and {size} of the {things}",
        f"the uniformity in brightness and {size} of the {things}",
    ]
    return dict(zip(tags, words[: len(tags)], strict=True))


BY_PREFIX = {
    "morph": MORPHOLOGY,
    "stat": INTENSITY,
    "ih": HISTOGRAM,
    "cm": COOCCURRENCE,
    "rlm": _by_size(sizes.RUN_TAGS, "even streaks", "short", "long", "length"),
    "szm": _by_size(sizes.ZONE_TAGS, "even patches", "small", "large", "size"),
    "dzm": _by_size(sizes.DISTANCE_TAGS, "even patches", "peripheral", "central", "centrality"),
    "ngt": TONES,
    "ngl": _by_size(sizes.DEPENDENCE_TAGS, "echoes", "isolated", "clustered", "clustering"),
}
WORDS = {f"{p}_{tag}": words for p, family in BY_PREFIX.items() for tag, words in family.items()}
BANDS = {
    "LL": "in the smoothed image",
    "LH": "in horizontal detail",
    "HL": "in vertical detail",
    "HH": "in diagonal detail",
}
