"""Statistics of the lesion's histogram."""

import numpy as np

from sonoselect import Extractor, Scan

PERCENTILES = {"min": 0, "p10": 10, "p25": 25, "median": 50, "p75": 75, "p90": 90, "max": 100}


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
