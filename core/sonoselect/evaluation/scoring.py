"""From a run's record to its summary."""

import math
import statistics
from collections import Counter, defaultdict

from sonoselect.cohort.patients import sets_by
from sonoselect.evaluation import breakdowns
from sonoselect.evaluation.conclusions import is_constant, remarks, verdict
from sonoselect.evaluation.differences import differences
from sonoselect.evaluation.escalation import cost_curve
from sonoselect.evaluation.mask_quality import segmenter_metrics, summarise_segmenter
from sonoselect.evaluation.metrics import method_metrics, patient_metrics
from sonoselect.evaluation.pooling import Pool, pools
from sonoselect.evaluation.record import FoldRecord, Record
from sonoselect.evaluation.regression import calibration
from sonoselect.evaluation.resampling import Draws, Resamples, positive_auc
from sonoselect.evaluation.subgroups import Families, by_subgroup, subgroups_of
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
    """By method and by segmenter, the metrics of one fold alone."""
    pool = Pool(record, [fold])
    draws = Resamples(pool.groups, 0)
    drawn = {name: method_metrics(pool, name, draws) for name in pool.columns}
    drawn |= {name: segmenter_metrics(pool, name, draws) for name in fold.segmenters}
    return {
        name: {key: float(each.values[0]) for key, each in metrics.items()}
        for name, metrics in drawn.items()
    }


def _split(pool: Pool) -> SplitSummary:
    draws = Resamples(pool.groups, pool.record.evaluation.resamples, pool.split)
    metrics = {name: method_metrics(pool, name, draws) for name in pool.columns}
    families, fold_aucs = subgroups_of(pool), _fold_aucs(pool)
    methods = {
        name: _method(pool, name, metrics[name], fold_aucs[name], families, draws)
        for name in metrics
    }
    found = differences(pool, metrics, draws)
    return SplitSummary(
        scans=len(pool.rows),
        patients=pool.groups.max() + 1,
        folds=len(pool.folds),
        verdict=verdict(pool, found, methods),
        remarks=remarks(pool, found, methods, metrics),
        methods=methods,
        segmenters={
            name: summarise_segmenter(pool, name, families, draws)
            for name in pool.folds[0].segmenters
        },
        differences=found,
        all_wrong=draws.ratio(pool.all_wrong(), pool.shared(pool.classifiers)).share(),
    )


def _fold_aucs(pool: Pool) -> dict[str, list[float]]:
    """By method, its AUC in each fold that has one."""
    aucs = defaultdict[str, list[float]](list)
    for fold in pool.folds:
        alone = Pool(pool.record, [fold])
        for name, column in alone.columns.items():
            auc = positive_auc(column.scores[0, column.known], alone.positive[column.known])
            if math.isfinite(auc):
                aucs[name].append(auc)
    return aucs


def _method(
    pool: Pool,
    name: str,
    drawn: dict[str, Draws],
    fold_aucs: list[float],
    families: Families,
    draws: Resamples,
) -> MethodSummary:
    column, metrics = pool.columns[name], {key: each.share() for key, each in drawn.items()}
    if len(fold_aucs) > 1:
        metrics["auc_fold_mean"] = Estimate(value=statistics.fmean(fold_aucs))
        metrics["auc_fold_sd"] = Estimate(value=statistics.stdev(fold_aucs))
    if name in pool.methods:
        metrics |= calibration(pool, column)
        metrics |= {key: each.share() for key, each in patient_metrics(pool, column, draws).items()}
    summary = MethodSummary(
        kind=column.kind,
        exploratory=column.kind != "reference" and name not in pool.methods,
        scans=column.known.sum(),
        metrics=metrics,
        confusion=breakdowns.confusion(pool, column),
    )
    if name not in pool.methods:
        return summary
    details = {
        "subgroups": by_subgroup(pool, column, families, draws),
        "birads": breakdowns.birads_table(pool, name) if pool.task.is_cancer else {},
        "kept": breakdowns.kept_features(pool, name),
        "points": Counter(point for f in pool.folds if (point := f.answers[name].point)),
        "robustness": breakdowns.robustness(pool, name, draws),
        "cost_curve": cost_curve(pool, column),
        "learning_curve": breakdowns.learning_curve(pool, name, draws),
        "constant_folds": sum(is_constant(fold, name) for fold in pool.folds),
    }
    return summary.model_copy(update=details)
