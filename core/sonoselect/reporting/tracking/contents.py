"""The metrics, data sets and files of the runs."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sonoselect.cohort.patients import sets_by
from sonoselect.config.schema import CHANCE_ORACLE, RADIOLOGISTS
from sonoselect.evaluation.comparison import Compared
from sonoselect.evaluation.record import FoldRecord, MethodRecord, Record
from sonoselect.evaluation.summary import Estimate, SplitSummary, Summary
from sonoselect.io.digests import digest
from sonoselect.io.files import csv_text
from sonoselect.reporting.tracking.parameters import method_of
from sonoselect.reporting.tracking.store import Dataset, Point

SEGMENTER = "segmenter"
DECIMALS = 8


def metric_name(split: str, key: str) -> str:
    return key if split == "cv" else f"test_{key}"


def difference_name(reference: str) -> str:
    return f"auc_minus_{reference}"


def method_points(
    summary: Summary, method: MethodRecord, pairs: Sequence[Compared] = ()
) -> Iterator[Point]:
    """`pairs` are this method's paired differences from others."""
    for name, split in summary.splits.items():
        estimates = _estimates(split, method, summary.classes)
        for pair in pairs:
            if pair.split == name and pair.difference:
                estimates[difference_name(pair.reference)] = pair.difference
        for key, estimate in estimates.items():
            yield Point(metric_name(name, key), estimate.value)
            yield Point(metric_name(name, f"{key}_low"), estimate.low)
            yield Point(metric_name(name, f"{key}_high"), estimate.high)


def headline(split: SplitSummary, method: MethodRecord) -> Mapping[str, Estimate]:
    results = split.segmenters if method.kind == SEGMENTER else split.methods
    return results[method.name].metrics if method.name in results else {}


def _estimates(
    split: SplitSummary, method: MethodRecord, classes: Sequence[str]
) -> dict[str, Estimate]:
    estimates = dict(headline(split, method))
    if method.kind == SEGMENTER or (own := split.methods.get(method.name)) is None:
        return estimates
    for name in {CHANCE_ORACLE, RADIOLOGISTS} & set(split.methods):
        if auc := split.methods[name].metrics.get("auc"):
            estimates[f"{name.replace('-', '_')}_auc"] = auc
    for label, row in zip(classes, own.confusion, strict=True):
        for predicted, count in zip(classes, row, strict=True):
            estimates[f"confusion.{label}_as_{predicted}"] = Estimate(value=count)
    for family, groups in own.subgroups.items():
        for name, group in groups.items():
            for key in ("auc", "accuracy", "sensitivity"):
                estimates[f"{family}.{name}.{key}"] = Estimate(value=getattr(group, key).value)
    return estimates | {f"robustness.{how}": each.perturbed for how, each in own.robustness.items()}


def fold_points(
    fold: FoldRecord, method: MethodRecord, metrics: Mapping[str, Mapping[str, float]]
) -> Iterator[Point]:
    """`metrics` are the fold's, by method."""
    curves: Mapping[str, Sequence[tuple[int, float]]] = {}
    if method.kind == SEGMENTER:
        masks = fold.segmenters[method.name]
        for key, values in (("dice", masks.dice), ("dice_from_box", masks.dice_from_box)):
            if values is not None and np.isfinite(values).any():
                yield Point(key, float(np.nanmean(values)))
        curves = masks.curves
    else:
        yield from (Point(key, value) for key, value in metrics.get(method.name, {}).items())
        if answer := fold.answers.get(method.name):
            yield from (Point("inner_auc", answer.inner_auc), Point("threshold", answer.threshold))
            curves = answer.curves
    yield from (Point(key, value, step) for key, curve in curves.items() for step, value in curve)


def members_csv(record: Record, fold: FoldRecord) -> bytes:
    roles = dict.fromkeys(fold.train.tolist(), "development" if len(fold.selector) else "train")
    roles |= dict.fromkeys(fold.selector.tolist(), "selector")
    roles |= dict.fromkeys(fold.test.tolist(), "test")
    rows = ((record.samples[i].name, record.samples[i].group, role) for i, role in roles.items())
    return csv_text(["sample", "group", "role"], sorted(rows)).encode()


def fold_predictions(record: Record, fold: FoldRecord, method: MethodRecord) -> dict[str, bytes]:
    """A file of the method's answers for the fold's test scans; the oracle has none."""
    samples = [record.samples[row] for row in fold.test]
    columns: dict[str, Sequence[object]] = {
        "sample": [sample.name for sample in samples],
        "label": [sample.label for sample in samples],
    }
    if method.kind == SEGMENTER:
        masks = fold.segmenters[method.name]
        numbers = {"dice": masks.dice, "confidence": masks.confidence}
    elif answer := fold.answers.get(method.name):
        names = (f"p_{label}" for label in record.classes)
        numbers = dict(zip(names, answer.probabilities.T, strict=True))
        if answer.choice is not None:
            candidates = np.array(list(map(method_of, answer.candidates)))
            columns["chosen"] = np.where(answer.answered, candidates[answer.choice], "").tolist()
    else:
        return {}
    for name, values in numbers.items():
        columns[name] = [each if each == each else "" for each in values.round(DECIMALS).tolist()]
    return {
        "predictions.csv": csv_text(list(columns), zip(*columns.values(), strict=True)).encode()
    }


def datasets(record: Record) -> list[Dataset]:
    found = []
    for rows in sets_by((sample.test, sample.source) for sample in record.samples):
        samples = [record.samples[row] for row in rows]
        profile = {
            "num_rows": len(samples),
            "patients": len({sample.group for sample in samples}),
            "labels": Counter(sample.label for sample in samples),
        }
        found.append(
            Dataset(
                name=samples[0].source,
                digest=digest(sorted((each.content, each.label) for each in samples))[:8],
                context="test" if samples[0].test else "train",
                source=json.dumps({"uri": samples[0].source}),
                profile=json.dumps(profile),
            )
        )
    return found
