"""How good a segmenter's masks are, over the test scans of all folds."""

import numpy as np

from sonoselect.base.arrays import Floats
from sonoselect.evaluation.pooling import Pool
from sonoselect.evaluation.resampling import Draws, Resamples, defined
from sonoselect.evaluation.subgroups import Families
from sonoselect.evaluation.summary import SegmenterSummary, SubgroupDice

POOR_DICE = 0.5


def dice_scores(pool: Pool, name: str) -> Floats:
    """Repeats x scans, with NaN for a scan that has no reader's contour."""
    return pool.gather(lambda fold: fold.segmenters[name].dice)


def segmenter_metrics(pool: Pool, name: str, draws: Resamples) -> dict[str, Draws]:
    dice, found = dice_scores(pool, name), pool.gather(lambda fold: fold.segmenters[name].found)
    has_lesion = np.array([sample.label != pool.task.no_lesion for sample in pool.samples])
    metrics = {"dice": draws.ratio(dice, np.isfinite(dice))}
    if all(fold.segmenters[name].dice_from_box is not None for fold in pool.folds):
        from_box = pool.gather(lambda fold: fold.segmenters[name].dice_from_box)
        metrics["dice_from_box"] = draws.ratio(from_box, np.isfinite(from_box))
    metrics["dice_below_half"] = draws.ratio(dice < POOR_DICE, np.isfinite(dice))
    metrics["lesion_found"] = draws.ratio(found, has_lesion)
    metrics["normal_called_empty"] = draws.ratio(~found, ~has_lesion)
    return defined(metrics)


def summarise_segmenter(
    pool: Pool, name: str, families: Families, draws: Resamples
) -> SegmenterSummary:
    dice = dice_scores(pool, name)
    scored = np.isfinite(dice).all(axis=0)
    return SegmenterSummary(
        exploratory=any(each.exploratory for each in pool.record.segmenters if each.name == name),
        scans=scored.sum(),
        metrics={key: each.share() for key, each in segmenter_metrics(pool, name, draws).items()},
        subgroups={
            family: {
                value: SubgroupDice(
                    scans=(scans & scored).sum(), dice=draws.ratio(dice, scans & scored).share()
                )
                for value, scans in groups.items()
            }
            for family, groups in families.items()
        },
    )
