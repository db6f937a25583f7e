"""Intensity statistics (`stat`) and the histogram of grey levels (`ih`)."""

import numpy as np

from sonoselect import Array, Ints
from sonoselect_plugins.radiomics.region import Region, entropy, ratio

QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


def intensity(region: Region) -> dict[str, float]:
    values, counts = np.unique(region.values, return_counts=True)
    energy = float(counts @ values**2)
    return _distribution(values, counts) | {
        "energy": energy,
        "rms": np.sqrt(energy / len(region.values)),
    }


def histogram(region: Region) -> dict[str, float]:
    counts = np.bincount(region.levels)[1:]
    levels, shares = np.arange(1.0, len(counts) + 1), counts / len(region.levels)
    features = _distribution(levels[counts > 0], counts[counts > 0])
    modes = levels[counts == counts.max()]
    gradient = np.asarray(np.gradient(counts) if len(counts) > 1 else [0.0])
    return features | {
        "mode": modes[np.abs(modes - features["mean"]).argmin()],
        "entropy": float(entropy(shares)),
        "uniformity": shares @ shares,
        "max_grad": gradient.max(),
        "max_grad_g": levels[gradient.argmax()],
        "min_grad": gradient.min(),
        "min_grad_g": levels[gradient.argmin()],
    }


def _distribution(values: Array, counts: Ints) -> dict[str, float]:
    """The statistics that both families have, of ascending values that occur so many times."""
    cumulative = counts.cumsum()
    shares = counts / cumulative[-1]
    mean = shares @ values
    deviations = values - mean
    squares = deviations**2
    variance = shares @ squares

    # As `np.quantile` interpolates, without a pass over all pixels.
    ranks = QUANTILES * (cumulative[-1] - 1)
    below, above = values[cumulative.searchsorted([np.floor(ranks), np.ceil(ranks)], "right")]
    p10, p25, median, p75, p90 = below + (above - below) * (ranks % 1)

    central = shares * ((values >= p10) & (values <= p90))
    central_mean = ratio(central @ values, central.sum())
    return {
        "mean": mean,
        "var": variance,
        "skew": ratio(shares @ (squares * deviations), variance**1.5),
        "kurt": ratio(shares @ squares**2, variance**2, 3) - 3,
        "median": median,
        "min": values[0],
        "p10": p10,
        "p90": p90,
        "max": values[-1],
        "iqr": p75 - p25,
        "range": values[-1] - values[0],
        "mad": shares @ np.abs(deviations),
        "rmad": ratio(central @ np.abs(values - central_mean), central.sum()),
        "medad": shares @ np.abs(values - median),
        "cov": ratio(np.sqrt(variance), mean),
        "qcod": ratio(p75 - p25, p75 + p25),
    }
