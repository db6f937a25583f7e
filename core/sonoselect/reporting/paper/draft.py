"""A draft of the methods section. Each sentence is there only if the run did what it says."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from sonoselect.evaluation.conclusions import listed
from sonoselect.evaluation.delong import DELONG, OBUCHOWSKI
from sonoselect.evaluation.provenance import DATA_TABLES
from sonoselect.evaluation.record import MethodRecord, Record
from sonoselect.evaluation.resampling import SHARED_TRAINING
from sonoselect.evaluation.summary import Summary
from sonoselect.reporting.overview import protocol, with_values
from sonoselect.reporting.paper.flow import counted, scans_and_patients, sets_of
from sonoselect.reporting.paper.table import Table

TESTS = {
    DELONG: ("DeLong's test", "DeLong ER et al. Biometrics 1988;44:837-845."),
    OBUCHOWSKI: (
        "Obuchowski's test for clustered data",
        "Obuchowski NA. Biometrics 1997;53:567-578.",
    ),
}
CALIBRATION = "Van Calster B et al. BMC Med 2019;17:230."
DECISION_CURVES = "Vickers AJ, Elkin EB. Med Decis Making 2006;26:565-574."
MASKS = {
    "automatic": "the segmenter's masks",
    "available": "the reader's mask where there was one, and otherwise the segmenter's",
    "reader": "only the reader's masks",
}
VARIABLES = (".variables", ".numbers", ".categories")
NOT_OPTIONS = ("features", "feature_steps", "masks", "segmenter", "classifiers")


class Draft:
    """`paragraphs` are by heading, and cite `references` by number."""

    def __init__(self, record: Record, summary: Summary, tables: Collection[str]) -> None:
        self._record, self._summary = record, summary
        self._results = {name.partition("-")[2] for name in tables}
        self.references: list[str] = []
        parts = {
            "Data": self._data(),
            "Images and features": self._components("preprocessor", "extractor", "step"),
            "Models": self._models(),
            "Validation": self._validation(),
            "Statistics": self._statistics(),
            "Software": self._software(),
        }
        written = {title: " ".join(sentences) for title, sentences in parts.items()}
        self.paragraphs = {title: text for title, text in written.items() if text}

    def text(self) -> str:
        paragraphs = [f"{title}\n{text}\n" for title, text in self.paragraphs.items()]
        references = [f"[{number}] {text}" for number, text in enumerate(self.references, 1)]
        return "\n".join([*paragraphs, "References", *references, ""])

    def _cite(self, reference: str) -> str:
        if reference and reference not in self.references:
            self.references.append(reference)
        return f" [{self.references.index(reference) + 1}]" if reference else ""

    def _data(self) -> Iterator[str]:
        record, uses = self._record, {"cv": "Cross-validation", "test": "The external test"}
        for split, samples in sets_of(record).items():
            names = dict.fromkeys(sample.source for sample in samples)
            sources = listed([f'"{n}"{self._cite(record.credits.get(n, ""))}' for n in names])
            labels = Counter(sample.label for sample in samples)
            classes = listed([f"{labels[label]} {label}" for label in record.classes])
            yield f"{uses[split]} used {scans_and_patients(samples)} from {sources}: {classes}."
        if start := record.parameters.get("protocol.test_from"):
            column = record.parameters.get("protocol.test_column")
            yield f"The external test set was split off by {column}, from {start}."
        if reasons := Counter(each.reason for each in record.left_out):
            counts = "; ".join(f"{reason}: {count}" for reason, count in reasons.most_common())
            yield f"We excluded {counted(reasons.total(), 'further scan')} ({counts})."
        yield f"The positive class was {record.task.positive}."
        yield "[Authors: setting, dates, ethics, reference standard, and who drew any masks.]"

    def _components(self, *kinds: str) -> Iterator[str]:
        """What each says of itself. An old record has no such words."""
        for each in (c for kind in kinds for c in self._record.components if c.kind == kind):
            kind = "feature step" if each.kind == "step" else each.kind
            name = f'The {kind} "{each.name}"{self._cite(each.citation)}'
            if each.summary:
                yield f"{name}: {each.summary.replace('`', '').rstrip('.')}."
            else:
                yield f"{name} was used."

    def _models(self) -> Iterator[str]:
        record = self._record
        for method in (*record.segmenters, *record.methods):
            if not method.exploratory:
                yield _described(method)
        yield from self._components("segmenter", "classifier", "selector")

    def _validation(self) -> Iterator[str]:
        record, settings = self._record, self._record.parameters
        yield protocol(record)
        if not any(len(fold.train) for fold in record.folds):
            return
        yield "sonoselect fitted no model or feature step with the labels of its test scans."
        if points := [each.name for each in record.methods if each.exploratory]:
            yield f"Of {listed(points)}, each fold chose by AUC within its training patients."
        if shares := sorted(set(record.evaluation.learning_curve)):
            parts = listed([f"{share:.0%}" for share in shares])
            yield f"For a learning curve, each fold was refitted on {parts} of those patients."
        if "seed" in settings:
            yield f"The random seed was {settings['seed']}."

    def _statistics(self) -> Iterator[str]:
        record, splits = self._record, self._summary.splits
        evaluation, positive = record.evaluation, record.task.positive
        if len(record.classes) == 2:
            yield f"A scan was called {positive} from a probability of {evaluation.threshold:g}."
        else:
            yield "A scan was given its likeliest class."
        yield (
            "A second threshold was set on training data, for a sensitivity of "
            f"{evaluation.sensitivity:g}. We report the area under the ROC curve (AUC), accuracy, "
            f"sensitivity and specificity, with 95% confidence intervals from "
            f"{evaluation.resamples} bootstrap resamples of patients."
        )
        if "cv" in splits:
            yield (
                "In cross-validation, predictions were pooled over folds, and the intervals' "
                f"standard errors were multiplied by {SHARED_TRAINING:g}, because folds share "
                "training patients."
            )
        if "per-patient" in self._results:
            yield "For results by patient, the most suspicious lesion's views were averaged."
        yield from self._comparisons()
        if "calibration" in self._results:
            yield (
                "Calibration was assessed by the Brier score and by the calibration slope and "
                f"intercept{self._cite(CALIBRATION)}, and clinical utility by decision curves"
                f"{self._cite(DECISION_CURVES)}."
            )
        if "added-value" in self._results:
            yield (
                "Added value over BI-RADS was assessed by the paired difference in AUC, and by a "
                "logistic regression on the BI-RADS category and the method's log odds, with "
                "standard errors clustered by patient."
            )

    def _comparisons(self) -> Iterator[str]:
        splits = self._summary.splits.values()
        used = {each.test for split in splits for each in split.differences}
        if "added-value" in self._results:
            used |= {DELONG if each.scans == each.patients else OBUCHOWSKI for each in splits}
        if tests := [words + self._cite(paper) for n, (words, paper) in TESTS.items() if n in used]:
            yield (
                f"AUCs were compared by {' or '.join(tests)}, two-sided. Simultaneous confidence "
                "intervals and adjusted p-values came from the largest studentised difference in "
                "each resample."
            )

    def _software(self) -> Iterator[str]:
        if versions := [f"{name} {version}" for name, version in self._record.versions.items()]:
            yield f"The analysis ran in an environment with {listed(versions)}."


def settings_table(record: Record) -> Table:
    """Every option that was set, defaults included, for a supplement."""
    components = [each for each in (*record.segmenters, *record.methods) if not each.exploratory]
    of_data = tuple(f"{key}." for key in DATA_TABLES)  # A loader's options may list patients.
    study = {key: value for key, value in record.parameters.items() if not key.startswith(of_data)}
    tables = [("study", study), *((each.name, each.parameters) for each in components)]
    rows = [[name, key, value] for name, options in tables for key, value in _values(options)]
    return Table("Settings", ["Part", "Setting", "Value"], rows, "Defaults are included.", 3)


def _described(method: MethodRecord) -> str:
    parameters = method.parameters
    own = {key: value for key, value in parameters.items() if key.split(".")[0] not in NOT_OPTIONS}
    text = f'The {method.kind} "{method.name}" used {_with_options(own | {"use": method.use})}'
    if features := parameters.get("features"):
        text += f", on the features of {listed(features)}"
        named = (value for key, value in parameters.items() if key.endswith(VARIABLES))
        if variables := [name for names in named if isinstance(names, list) for name in names]:
            text += f" (variables: {', '.join(variables)})"
    if steps := parameters.get("feature_steps"):
        text += f", after {', then '.join(map(_with_options, steps))}"
    if masks := parameters.get("masks"):
        text += f", with {MASKS[masks]}"
    return f"{text}."


def _with_options(table: Mapping[str, Any]) -> str:
    options = "; ".join(f"{key} = {value}" for key, value in _values(dict(table)))
    return f"{table['use']} ({options})" if options else str(table["use"])


def _values(options: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A file goes by its name, since its folder says nothing to a reader and may name a person."""
    for key, value in with_values(options):
        yield key, Path(value).name if Path(value).is_absolute() else value
