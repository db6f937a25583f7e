"""A run's results, as `summary.json` holds them. What cannot be computed is NaN, or null there."""

import math

from pydantic import BaseModel, ConfigDict

from sonoselect.base.samples import LeftOut

FORMAT = 1


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Estimate(Result):
    """A value and its 95% interval."""

    value: float
    low: float = math.nan
    high: float = math.nan

    def text(self, digits: int = 3, sign: str = "") -> str:
        if math.isnan(self.value):
            return ""
        value, low, high = (f"{x:{sign}.{digits}f}" for x in (self.value, self.low, self.high))
        return value if math.isnan(self.low) else f"{value} ({low} to {high})"


class Difference(Result):
    """The AUC of `method` less that of `reference`. The intervals of a split hold all at once."""

    method: str
    reference: str
    auc: Estimate

    @property
    def sign(self) -> int:
        return (self.auc.low > 0) - (self.auc.high < 0)


class Subgroup(Result):
    scans: int
    malignant: int
    auc: Estimate
    accuracy: Estimate


class Robustness(Result):
    """AUC on the same scans before and after a fault.

    `kept` is, by classifier, the share of its lost AUC that this selector does not lose.
    """

    scans: int
    clean: Estimate
    spoiled: Estimate
    kept: dict[str, Estimate] = {}


class MethodSummary(Result):
    """`kind` is classifier, selector or reference. Counts of scans are means over repeats.

    `confusion` is true x predicted class. `subgroups` are by column, then value. `birads` is by
    given, then predicted category. `kept` is each feature's weight in every fold that kept it.
    """

    kind: str
    exploratory: bool
    metrics: dict[str, Estimate]
    confusion: list[list[float]]
    subgroups: dict[str, dict[str, Subgroup]] = {}
    birads: dict[str, dict[str, float]] = {}
    kept: dict[str, list[float]] = {}
    points: dict[str, int] = {}
    robustness: dict[str, Robustness] = {}


class SplitSummary(Result):
    scans: int
    patients: int
    folds: int
    verdict: list[str]
    methods: dict[str, MethodSummary]
    differences: list[Difference]
    all_wrong: Estimate


class CohortRow(Result):
    source: str
    split: str
    patients: int
    scans: dict[str, int]


class Summary(Result):
    """`splits` holds "cv", and "test" where there is outside data."""

    format: int = FORMAT
    name: str
    classes: tuple[str, ...]
    data_digest: str
    cohort: list[CohortRow]
    notes: list[str]
    shortcuts: list[str] = []
    left_out: list[LeftOut]
    splits: dict[str, SplitSummary]

    def metric(self, method: str, name: str = "auc", split: str = "cv") -> Estimate:
        return self.splits[split].methods[method].metrics[name]
