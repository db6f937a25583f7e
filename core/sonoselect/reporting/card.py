"""The model card. It names no scan and no patient."""

from collections import Counter
from collections.abc import Mapping

from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Summary
from sonoselect.pipeline.pipeline import Pipeline
from sonoselect.reporting.tables import SPLITS, leaderboard

LIMITS = """## Limits

- Research software, not a medical device. Do not use it to decide on a patient's care.
- Expect worse results from another hospital, scanner or way of drawing masks. Test it on your
  own labelled scans first.
- Probabilities need not match the rate of each class in your population.
- A scan that is not flagged as out of distribution can still be unlike it.
"""


def model_card(record: Record, pipeline: Pipeline, method: str, results: Summary | None) -> str:
    lines = [
        f"# {record.name}",
        "",
        f"Classes: {', '.join(record.classes)}. Default method: `{method}`.",
    ]
    if len(record.classes) == 2:
        threshold = record.evaluation.threshold
        lines += [f"Calls a scan {record.task.positive} from a probability of {threshold:g}."]
    lines += ["", "## Training data", ""]
    for source in dict.fromkeys(sample.source for sample in record.samples):
        samples = [sample for sample in record.samples if sample.source == source]
        labels = ", ".join(
            f"{n} {label}" for label, n in sorted(Counter(s.label for s in samples).items())
        )
        lines.append(f"- {source}: {labels} scans of {len({s.group for s in samples})} patients")
    lines += [f"- Left out: {len(record.left_out)} scans. Data digest: {record.data_digest}"]
    lines += [f"- {note}" for note in record.shortcuts]
    if any(variant.halved for variant in pipeline.plan.variants):
        lines += ["- Classifiers were fitted on half of these patients, selectors on the rest."]
    if size := record.parameters.get("preprocess.pixel_size_mm"):
        lines += [f"- Scans are resampled to {size:g} mm a pixel, so each needs its pixel size."]

    sensitivity = f"Threshold for sensitivity {record.evaluation.sensitivity:g}"
    members = {name: pipeline.methods[point] for name, point in pipeline.points.items()}
    rows = [[n, m.variant.component.name, f"{m.threshold:.4f}"] for n, m in members.items()]
    lines += ["", "## Methods", "", *_table(["Method", "Plugin", sensitivity], rows)]
    if results is None:
        lines += ["", "No run of this experiment on this data was found, so there are no results."]
    else:
        for name, split in results.splits.items():
            grid = leaderboard(split, intervals=False)
            rows = [row for row in grid.rows if row[0] in members]
            lines += ["", f"## {SPLITS[name]}: {split.scans} scans", "", *_table(grid.header, rows)]
    return "\n".join([*lines, "", LIMITS, _versions(record.versions)])


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]


def _versions(versions: Mapping[str, str]) -> str:
    return f"Made with {', '.join(f'{name} {version}' for name, version in versions.items())}.\n"
