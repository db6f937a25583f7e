"""What a model was trained on and how well it did, in aggregate: no scan and no patient."""

from sonoselect.pipeline.outputs import Stored


class TrainingSource(Stored):
    """One data set. `scans` are counted by class."""

    name: str
    patients: int
    scans: dict[str, int]


class Performance(Stored):
    """The results of the model's own method on the `scans` of one split that it answered.

    Each metric is its value and the ends of its 95% confidence interval.
    """

    scans: int
    metrics: dict[str, tuple[float, float, float]]


class Origin(Stored):
    """`performance` is by split, and empty if no run was found. `has_shortcut` says that the
    training data may give the label away."""

    date: str
    sources: list[TrainingSource]
    performance: dict[str, Performance]
    has_shortcut: bool
