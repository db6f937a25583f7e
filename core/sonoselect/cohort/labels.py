"""From the samples' labels to the study's task."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sonoselect.base.arrays import Floats
from sonoselect.base.errors import some, suggest
from sonoselect.base.samples import LABELS, Problem, Sample
from sonoselect.base.task import MALIGNANT, NORMAL, Task
from sonoselect.cohort.loading import Findings
from sonoselect.cohort.patients import sets_by
from sonoselect.config.schema import Experiment
from sonoselect.io.values import plain, unknown_label


def require_labels(samples: Sequence[Sample], classes: Sequence[str], findings: Findings) -> None:
    """Among own classes any other word is one more class, which the study leaves out."""
    for rows in sets_by(sample.source for sample in samples):
        unlabelled = [samples[row] for row in rows if samples[row].label is None]
        if len(unlabelled) == len(rows):
            message = (
                "no scan has a label. Add a `label` column, or name yours under [[data]], as in "
                'columns = { label = "Histology" }; or sort the images into folders named '
                f"{' and '.join(classes)}."
            )
            findings.problems.append(Problem(unlabelled[0].source, message))
        else:
            message = (
                "has no label. Fill it in, or leave such rows out with an [[exclude]] table that "
                'has column = "label" and values = [""].'
            )
            findings.problems += [Problem(sample.origin, message) for sample in unlabelled]
    if _is_standard(classes):
        findings.problems += [
            Problem(sample.origin, unknown_label(sample.label, classes))
            for sample in samples
            if sample.label and sample.label not in LABELS
        ]


def no_lesion_class(
    experiment: Experiment, samples: Sequence[Sample], facts: Mapping[str, Floats]
) -> str | None:
    """Among own classes, "normal" may be a finding with a mask, such as a normal lymph node."""
    if experiment.no_lesion or _is_standard(experiment.classes):
        return experiment.no_lesion or NORMAL
    normal = [row for row, s in enumerate(samples) if (s.label or "").casefold() == NORMAL]
    return samples[normal[0]].label if normal and not facts["area"][normal].any() else None


def task_of(
    experiment: Experiment,
    loaded: Sequence[Sample],
    training: Sequence[Sample],
    no_lesion: str | None,
    findings: Findings,
) -> Task:
    """The experiment's classes that the training data has. Only the standard ones may be absent."""
    present = {sample.label for sample in training}
    classes = tuple(name for name in experiment.classes if name in present)
    absent = [name for name in experiment.classes if name not in present]
    place = some(list(dict.fromkeys(sample.source for sample in training or loaded)))
    if absent and not _is_standard(experiment.classes):
        found = {sample.label for sample in loaded if sample.label} - set(experiment.classes)
        message = (
            f'has no scan of the class "{absent[0]}" to train on. Check `classes`, the label '
            f"column and any criteria. {suggest(absent[0], found) if found else ''}"
        )
        findings.problems.append(Problem(place, message.strip()))
    elif len(classes) < 2 or MALIGNANT in absent:
        has = f"scans of {' and '.join(classes)} only" if classes else "no scan of any class"
        needed = "malignant scans and others" if MALIGNANT in experiment.classes else "two classes"
        message = f"has {has}. A study needs {needed}; check the labels and `classes`."
        findings.problems.append(Problem(place, message))
    return Task(classes, no_lesion if no_lesion in classes else None)


def grouping_notes(samples: Sequence[Sample], task: Task) -> Iterator[str]:
    """What each class of several words is made of, since "*" also takes in a "pending"."""
    for name in task.classes:
        own = (sample for sample in samples if sample.label == name)
        words = Counter(plain(sample.table_row.get(sample.label_column, name)) for sample in own)
        if len(words) > 1:
            listed = some([f"{word} ({count})" for word, count in words.most_common()], 30)
            yield f'The class "{name}" takes in {listed}.'


def _is_standard(classes: Sequence[str]) -> bool:
    return set(classes) <= set(LABELS)
