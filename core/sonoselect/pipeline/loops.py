"""The answer for a whole cine loop: the mean of its frames' probabilities."""

from dataclasses import dataclass

from sonoselect.base.arrays import Floats
from sonoselect.cohort.patients import sets_by
from sonoselect.pipeline.model import Predictions
from sonoselect.pipeline.thresholds import decide


@dataclass(frozen=True, eq=False)
class LoopAnswer:
    """`far` says that most frames are out of distribution."""

    probabilities: Floats
    predicted: str
    far: bool


def loops_of(predictions: Predictions) -> list[list[int]]:
    """Each loop's frames, as positions in the predictions."""
    samples = (predictions.batch.store.samples[row] for row in predictions.batch.rows)
    return [frames for frames in sets_by(s.frame and s.name for s in samples) if len(frames) > 1]


def loop_answer(predictions: Predictions, method: str, frames: list[int]) -> LoopAnswer | None:
    """None unless the method answered for every frame."""
    output = predictions.outputs[method]
    if not output.answered[frames].all():
        return None
    mean = output.probabilities[frames].mean(axis=0)
    predicted = predictions.classes[int(decide(mean, predictions.model.facts.threshold))]
    return LoopAnswer(mean, predicted, bool(predictions.far[frames].mean() > 0.5))
