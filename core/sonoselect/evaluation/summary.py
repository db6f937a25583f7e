"""A run's results, as `summary.json` holds them. What cannot be computed is NaN, or null there."""

import math

from pydantic import BaseModel, ConfigDict

from sonoselect.base.samples import LeftOut

FORMAT = 2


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
    """The AUC of `method` minus that of `reference`, on the `scans` that both answered.

    The intervals of a split's differences are simultaneous, and `p_adjusted` agrees with them.
    `p_value` is that of the `test`, DeLong's or Obuchowski's, for this comparison alone.
    """

    method: str
    reference: str
    auc: Estimate
    scans: int
    method_auc: Estimate
    reference_auc: Estimate
    test: str = ""
    p_value: float = math.nan
    p_adjusted: float = math.nan

    @property
    def sign(self) -> int:
        return (self.auc.low > 0) - (self.auc.high < 0)


class Subgroup(Result):
    """Of the scans that the method answered, `positives` are of the positive class."""

    scans: int
    positives: int
    auc: Estimate
    accuracy: Estimate
    sensitivity: Estimate
    specificity: Estimate


class CostPoint(Result):
    """The AUC when this share of the scans gets the costly classifier, by priority or at random."""

    asked: float
    auc: float
    random: float


class LearningPoint(Result):
    """The AUC after training on this share of the training patients: `patients` on average."""

    share: float
    patients: float
    auc: Estimate


class Robustness(Result):
    """AUC on the same scans before and after a perturbation.

    `kept` is, by classifier, the share of its lost AUC that this selector does not lose.
    """

    scans: int
    clean: Estimate
    perturbed: Estimate
    kept: dict[str, Estimate] = {}


class MethodSummary(Result):
    """`kind` is classifier, selector or reference. Counts of scans are means over repeats.

    `confusion` is true x predicted class. `subgroups` are by column, then value. `birads` is by
    given, then predicted category. `kept` is each feature's weight in every fold that kept it.
    `scans` is how many it answered. In `constant_folds`, a selector treated all scans alike.
    """

    kind: str
    exploratory: bool
    scans: int
    metrics: dict[str, Estimate]
    confusion: list[list[float]]
    subgroups: dict[str, dict[str, Subgroup]] = {}
    birads: dict[str, dict[str, float]] = {}
    kept: dict[str, list[float]] = {}
    points: dict[str, int] = {}
    robustness: dict[str, Robustness] = {}
    cost_curve: list[CostPoint] = []
    constant_folds: int = 0
    learning_curve: list[LearningPoint] = []


class SubgroupDice(Result):
    scans: int
    dice: Estimate


class SegmenterSummary(Result):
    """`scans` is how many have a reader's contour, and so a Dice score."""

    exploratory: bool
    scans: int
    metrics: dict[str, Estimate]
    subgroups: dict[str, dict[str, SubgroupDice]] = {}


class SplitSummary(Result):
    """`verdict` puts the `differences` in words, and `remarks` what else a reader should know."""

    scans: int
    patients: int
    folds: int
    verdict: list[str]
    remarks: list[str] = []
    methods: dict[str, MethodSummary]
    segmenters: dict[str, SegmenterSummary] = {}
    differences: list[Difference]
    all_wrong: Estimate


class CohortRow(Result):
    source: str
    split: str
    patients: int
    scans: dict[str, int]


class Summary(Result):
    """`splits` holds "cv", and "test" where there is an external test set."""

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
        """One metric of a method or of a segmenter."""
        results = self.splits[split]
        return (results.segmenters.get(method) or results.methods[method]).metrics[name]
