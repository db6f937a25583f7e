"""From a run's record to its summary."""

import statistics
from collections import Counter

import numpy as np

from sonoselect.cohort.patients import sets_by
from sonoselect.evaluation import breakdowns
from sonoselect.evaluation.differences import differences, verdict
from sonoselect.evaluation.metrics import method_metrics
from sonoselect.evaluation.pooling import Pool, pools
from sonoselect.evaluation.record import FoldRecord, Record
from sonoselect.evaluation.resampling import Draws, Resamples
from sonoselect.evaluation.summary import CohortRow, Estimate, MethodSummary, SplitSummary, Summary

FoldMetrics = dict[str, dict[str, float]]


def summarise(record: Record) -> Summary:
    cohort = []
    for rows in sets_by((sample.test, sample.source) for sample in record.samples):
        samples = [record.samples[row] for row in rows]
        counts = Counter(sample.label for sample in samples)
        cohort.append(
            CohortRow(
                source=samples[0].source,
                split="test" if samples[0].test else "cv",
                patients=len({sample.group for sample in samples}),
                scans={label: counts[label] for label in record.classes},
            )
        )
    return Summary(
        name=record.name,
        classes=record.classes,
        data_digest=record.data_digest,
        cohort=sorted(cohort, key=lambda row: (row.split, row.source)),
        notes=record.notes,
        shortcuts=record.shortcuts,
        left_out=record.left_out,
        splits={split: _split(pool) for split, pool in pools(record).items()},
    )


def fold_metrics(record: Record, fold: FoldRecord) -> FoldMetrics:
    """By method, the metrics of one fold alone."""
    pool = Pool(record, [fold])
    draws = Resamples(pool.groups, 0)
    return {
        name: {
            key: float(each.values[0]) for key, each in method_metrics(pool, name, draws).items()
        }
        for name in pool.columns
    }


def _split(pool: Pool) -> SplitSummary:
    draws = Resamples(pool.groups, pool.record.evaluation.resamples, pool.folds[0].split)
    metrics = {name: method_metrics(pool, name, draws) for name in pool.columns}
    by_fold = [fold_metrics(pool.record, fold) for fold in pool.folds]
    found = differences(
        pool, {n: each["auc"] for n, each in metrics.items() if "auc" in each}, draws
    )
    wrong = np.all(
        [pool.columns[name].predicted != pool.labels for name in pool.classifiers], axis=0
    )
    return SplitSummary(
        scans=len(pool.rows),
        patients=pool.groups.max() + 1,
        folds=len(pool.folds),
        verdict=verdict(pool, found),
        methods={name: _method(pool, name, metrics[name], by_fold, draws) for name in metrics},
        differences=found,
        all_wrong=draws.ratio(wrong, np.ones(len(pool.rows), bool)).share(),
    )


def _method(
    pool: Pool, name: str, drawn: dict[str, Draws], by_fold: list[FoldMetrics], draws: Resamples
) -> MethodSummary:
    column, metrics = pool.columns[name], {key: each.share() for key, each in drawn.items()}
    aucs = [fold[name]["auc"] for fold in by_fold if "auc" in fold.get(name, ())]
    if len(aucs) > 1:
        metrics["auc_fold_mean"] = Estimate(value=statistics.fmean(aucs))
        metrics["auc_fold_sd"] = Estimate(value=statistics.stdev(aucs))
    summary = MethodSummary(
        kind=column.kind,
        exploratory=any(each.exploratory for each in pool.record.methods if each.name == name),
        metrics=metrics,
        confusion=breakdowns.confusion(pool, column),
    )
    if column.kind == "reference" or summary.exploratory:
        return summary
    details = {
        "subgroups": breakdowns.subgroups(pool, column, draws),
        "birads": breakdowns.birads_table(pool, name),
        "kept": breakdowns.kept_features(pool, name),
        "points": Counter(point for f in pool.folds if (point := f.answers[name].point)),
        "robustness": breakdowns.robustness(pool, name, draws),
    }
    return summary.model_copy(update=details)
