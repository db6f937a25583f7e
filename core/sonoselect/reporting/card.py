"""The model card, and the same facts as data for explanation pages. Neither names a scan or a
patient."""

from collections import Counter
from collections.abc import Iterator

from sonoselect.cohort.patients import sets_by
from sonoselect.config.plan import Variant
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Summary
from sonoselect.pipeline.origin import Origin, Performance, TrainingSource
from sonoselect.pipeline.pipeline import Pipeline
from sonoselect.reporting.tables import SPLITS, leaderboard

METRICS = ("auc", "sensitivity", "specificity")
HIGH_SENSITIVITY_METRICS = ("fixed_sensitivity", "fixed_specificity")
NO_RUN = (
    "No run of this experiment on this data was found, so there are no results. Run it, and "
    "train again; a run outside `runs/` is given with `--run`."
)
LIMITS = """## Limits

- Research software, not a medical device. Do not use it to decide on a patient's care.
- Expect worse results from another hospital, scanner or way of drawing masks, and do not expect
  thresholds to transfer. Test the model on your own labelled scans first.
- Probabilities need not match the prevalence of each class in your population.
- A scan that is not flagged as out of distribution can still be unlike the training data.
"""


def origin_of(record: Record, method: str, run: Record | None, results: Summary | None) -> Origin:
    """`results` are those of `run`, which may have set its threshold for another sensitivity."""
    performance = {}
    if run is not None and results is not None:
        is_same_threshold = run.evaluation.sensitivity == record.evaluation.sensitivity
        keys = METRICS + HIGH_SENSITIVITY_METRICS if is_same_threshold else METRICS
        for name, split in results.splits.items():
            if (found := split.methods.get(method)) and found.metrics:
                kept = {k: (m.value, m.low, m.high) for k, m in found.metrics.items() if k in keys}
                performance[name] = Performance(scans=found.scans, metrics=kept)
    return Origin(
        date=record.date,
        sources=_sources(record),
        performance=performance,
        has_shortcut=bool(record.shortcuts),
    )


def model_card(record: Record, pipeline: Pipeline, method: str, results: Summary | None) -> str:
    lines = [f"# {record.name}", "", *_purpose(record, method)]
    lines += ["", "## Training data", "", *_training_data(record, pipeline)]
    lines += ["", "## Methods", "", *_methods(record, pipeline)]
    if results is None:
        lines += ["", NO_RUN]
    else:
        for name, split in results.splits.items():
            grid = leaderboard(split, intervals=False)
            rows = [row for row in grid.rows if row[0] in pipeline.points]
            lines += ["", f"## {SPLITS[name]}: {split.scans} scans", "", *_table(grid.header, rows)]
        positive = record.task.positive
        lines += ["", f"AUC, sensitivity and specificity are for {positive} against the rest."]
        lines += ["Brackets hold 95% confidence intervals."]
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    return "\n".join([*lines, "", LIMITS, f"Trained on {record.date} with {versions}.\n"])


def _sources(record: Record) -> list[TrainingSource]:
    sources = []
    for rows in sets_by(sample.source for sample in record.samples):
        samples = [record.samples[row] for row in rows]
        counts = Counter(sample.label for sample in samples)
        sources.append(
            TrainingSource(
                name=samples[0].source,
                patients=len({sample.group for sample in samples}),
                scans={label: counts[label] for label in record.classes if counts[label]},
            )
        )
    return sources


def _purpose(record: Record, method: str) -> Iterator[str]:
    yield f"Classes: {', '.join(record.classes)}. Default method: `{method}`."
    if len(record.classes) == 2:
        threshold = record.evaluation.threshold
        yield f"Predicts {record.task.positive} at or above a probability of {threshold:g}."
    else:
        yield f"Predicts the most probable class. The positive class is {record.task.positive}."


def _training_data(record: Record, pipeline: Pipeline) -> Iterator[str]:
    for source in _sources(record):
        counts = ", ".join(f"{count} {label}" for label, count in source.scans.items())
        yield f"- {source.name}: {counts} scans of {source.patients} patients"
    yield f"- Excluded: {len(record.left_out)} scans. Data digest: {record.data_digest}"
    yield from (f"- {note}" for note in record.shortcuts)
    if any(variant.halved for variant in pipeline.plan.variants):
        yield "- Classifiers were fitted on half of these patients, selectors on the rest."
    if size := record.parameters.get("preprocess.pixel_size_mm"):
        yield f"- Scans are resampled to {size:g} mm a pixel, so each needs its pixel size."


def _methods(record: Record, pipeline: Pipeline) -> list[str]:
    rows = []
    for name, point in pipeline.points.items():
        fitted = pipeline.methods[point]
        component, masks = fitted.variant.component, _masks(pipeline, fitted.variant)
        rows.append([name, component.kind, component.name, masks, f"{fitted.threshold:.4f}"])
    threshold = f"Threshold for sensitivity {record.evaluation.sensitivity:g}"
    return _table(["Method", "Kind", "Plugin", "Mask", threshold], rows)


def _masks(pipeline: Pipeline, variant: Variant) -> str:
    if not (variant.reads_masks() or pipeline.requires_mask(variant)):
        return "none of its own" if variant.candidates else "none"
    if variant.segmenter is None:
        return "reader's"
    return "automatic" if variant.masks == "automatic" else "reader's, or else automatic"


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
