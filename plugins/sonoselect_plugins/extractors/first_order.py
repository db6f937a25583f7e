"""Statistics of the lesion's histogram."""

import numpy as np

from sonoselect import Extractor, Scan

PERCENTILES = {"min": 0, "p10": 10, "p25": 25, "median": 50, "p75": 75, "p90": 90, "max": 100}
DESCRIPTIONS = {
    "mean": "the mean echogenicity",
    "std": "the heterogeneity of the internal echoes",
    "skewness": "the excess of bright outliers among the internal echoes",
    "kurtosis": "the frequency of extreme internal echoes",
    "min": "the echogenicity of the darkest point",
    "p10": "the echogenicity of the darkest tenth",
    "p25": "the echogenicity of the darkest quarter",
    "median": "the median echogenicity",
    "p75": "the echogenicity of the brightest quarter",
    "p90": "the echogenicity of the brightest tenth",
    "max": "the echogenicity of the brightest point",
    "entropy": "the variety of grey levels in the lesion",
    "uniformity": "the uniformity of the internal echoes",
}


class FirstOrder(Extractor):
    """Moments, percentiles, entropy and uniformity of the greys within the mask."""

    name = "first-order"

    def extract(self, scan: Scan) -> dict[str, float]:
        box = scan.box()
        greys = scan.image[box][scan.lesion[box]]
        shares = np.bincount(greys) / len(greys)
        present = np.flatnonzero(shares)
        shares = shares[present]
        mean = shares @ present
        variance, third, fourth = (shares @ (present - mean) ** power for power in (2, 3, 4))
        percentiles = np.percentile(greys, list(PERCENTILES.values()))
        return {
            "mean": mean,
            "std": variance**0.5,
            "skewness": third / variance**1.5 if variance else 0,
            "kurtosis": fourth / variance**2 - 3 if variance else 0,
            **dict(zip(PERCENTILES, percentiles.tolist(), strict=True)),
            "entropy": shares @ np.log2(1 / shares),
            "uniformity": shares @ shares,
        }

    def describe(self, column: str) -> str | None:
        return DESCRIPTIONS.get(column)
