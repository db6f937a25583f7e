"""Names and numbers as a reader would say them."""

import math

from sonoselect.base.errors import some

MOST_FACTOR = 1_000_000


def named(*names: str, most: int = 3) -> str:
    """In quotes, since a method may have any word as its name."""
    return some([f"“{name}”" for name in names], most)


def percent(probability: float) -> str:
    """Rounding never claims certainty."""
    if probability < 0.001:
        return "under 0.1%"
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"


def percent_of_logit(logit: float) -> str:
    return percent((1 + math.tanh(logit / 2)) / 2)


def factor(contribution: float) -> str:
    """What a contribution to the logit multiplies the odds by. In small print, a division sign
    would pass for a plus."""
    if abs(contribution) > math.log(MOST_FACTOR):
        return f"over {MOST_FACTOR:,}" if contribution > 0 else "almost 0"
    size = math.exp(contribution)
    decimals = max(2 - math.floor(math.log10(size)), 0)
    return f"\N{MULTIPLICATION SIGN} {size:,.{decimals}f}"


def strength(contribution: float) -> str:
    """By the factor on the odds, at the usual limits for likelihood ratios."""
    size = abs(contribution)
    return "strongly" if size >= math.log(5) else "" if size >= math.log(2) else "slightly"


def share(part: float) -> str:
    """A share of the training scans, which is known to about 5%. A noun follows it."""
    fives = round(part * 20) * 5
    return {0: "almost no", 100: "nearly all"}.get(fives, f"{fives}% of")


def measured(value: float) -> str:
    """Three digits, with no exponent for any usual size."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def estimate(metric: tuple[float, float, float], style: str) -> str:
    """A value, with its confidence interval if it has one."""
    value, low, high = (format(each, style) for each in metric)
    return value if math.isnan(metric[1]) else f"{value} ({low} to {high})"
