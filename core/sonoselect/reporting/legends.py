"""What the report and the tables for a paper both say under their figures."""

from collections.abc import Sequence

from sonoselect.evaluation.delong import DELONG, OBUCHOWSKI
from sonoselect.evaluation.summary import Difference

TESTS = {
    DELONG: "DeLong's test",
    OBUCHOWSKI: "Obuchowski's form of DeLong's test, which allows for a patient's several scans",
}
CALIBRATION = (
    "The Brier score is the mean squared error of the probabilities; lower is better. A "
    "calibration slope of 1 and an intercept of 0 are perfect. A slope below 1 means probabilities "
    "that are too extreme, and an intercept below 0 ones that are too high."
)
PER_PATIENT = (
    "Each patient counts once, as {positive} if any of her scans is. Her probability is that "
    "of her most suspicious lesion, averaged over its views."
)
LEARNING = (
    "Each fold was fitted again on a share of its training patients, and tested on the same scans."
)


def comparisons(found: Sequence[Difference], split: str) -> str:
    text = (
        "Method minus reference, on the scans that both answered. The 95% confidence intervals are "
        "simultaneous, and the adjusted p-value agrees with them: both allow for the number of "
        "comparisons here."
    )
    if tests := [words for name, words in TESTS.items() if any(d.test == name for d in found)]:
        text += f" The other p-value is for one comparison alone, by {' or '.join(tests)}."
        if split == "cv":
            text += " It ignores that folds share training patients, so judge by the adjusted one."
    return text
