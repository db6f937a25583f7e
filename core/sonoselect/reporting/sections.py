"""The report's sections for one split. Each is a function, and `SECTIONS` gives their order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from sonoselect.config.schema import RADIOLOGISTS
from sonoselect.evaluation.metrics import class_metric
from sonoselect.evaluation.pooling import Pool
from sonoselect.evaluation.record import FoldRecord
from sonoselect.evaluation.summary import MethodSummary, SplitSummary
from sonoselect.reporting import grids, legends
from sonoselect.reporting.charts import Chart
from sonoselect.reporting.figures import training_curves
from sonoselect.reporting.galleries import Galleries, Gallery
from sonoselect.reporting.tables import (
    CALIBRATION,
    FIXED,
    HEADLINE,
    PER_PATIENT,
    Grid,
    mark_grids,
    metric_grid,
    ranked,
    segmenter_grid,
)

SIDE_BY_SIDE, MOST_UNFOLDED = 6, 4
SELECTION = {
    "right_when_disputed": "Right where they disagree",
    "regret": "Regret",
    "flipped": "Diagnosis flipped",
    "flipped_rightly": "Flips that were right",
    "referred": "Referred",
    "accuracy_unreferred": "Accuracy on the rest",
}
COST = {"asked": "Share asked", "auc": "AUC", "auc_random_choice": "AUC of random choice"}
ATTENTION = {"peak_in_lesion": "Peak in the lesion", "centre_in_lesion": "Centre in the lesion"}


@dataclass
class Section:
    """`parts` fold away, one for each method, and `unfolded` of them start open. What is empty is
    dropped."""

    title: str
    text: str = ""
    charts: list[Chart] = field(default_factory=list)
    tables: list[Grid] = field(default_factory=list)
    parts: list["Section"] = field(default_factory=list)
    galleries: list[Gallery] = field(default_factory=list)
    unfolded: int = 1

    def __post_init__(self) -> None:
        self.tables = [part for each in self.tables if each.rows for part in each.narrow()]
        self.parts = [each for each in self.parts if each]
        self.galleries = [each for each in self.galleries if each.cards]

    def __bool__(self) -> bool:
        return bool(self.charts or self.tables or self.parts or self.galleries)


@dataclass(frozen=True, eq=False)
class Results:
    """All that a section may show."""

    pool: Pool
    split: SplitSummary
    figures: dict[str, Chart]
    galleries: Galleries

    @property
    def methods(self) -> dict[str, MethodSummary]:
        """Classifiers and selectors, best first."""
        return {n: self.split.methods[n] for n in ranked(self.split) if n in self.pool.methods}

    def charts(self, name: str) -> list[Chart]:
        return [self.figures[name]] if name in self.figures else []


def sections(results: Results) -> list[Section]:
    return [section for build in SECTIONS if (section := build(results))]


def _errors(results: Results) -> Section:
    pool, galleries = results.pool, results.galleries
    parts = [
        Section(
            name, tables=[grids.confusion(each, pool.classes)], galleries=[*galleries.errors(name)]
        )
        for name, each in results.methods.items()
    ]
    text = "Below the counts, each method has the scans that it got wrong."
    if pool.repeats[1:]:
        text += " Counts are means over repeats; scans are shown for the first repeat."
    tables = [grids.errors(pool, results.split)]
    return Section("Errors", text, tables=tables, parts=parts, galleries=[*galleries.all_wrong()])


def _roc(results: Results) -> Section:
    return Section("ROC curves", charts=results.charts("roc"))


def _differences(results: Results) -> Section:
    text = legends.comparisons(results.split.differences, results.pool.split)
    if results.pool.selectors:
        text += (
            " A selector's reference is the classifier that was best on each fold's training data."
        )
    tables = [grids.differences(results.split)]
    return Section("Comparisons", text, results.charts("differences"), tables)


def _selection(results: Results) -> Section:
    pool, split = results.pool, results.split
    text = (
        f"Every classifier is wrong on {split.all_wrong.text()} of scans."
        if split.all_wrong.text()
        else ""
    )
    if pool.selectors:
        text += (
            " Regret is the probability of the true class that was given up against the best "
            "choice. A flip is a diagnosis that differs from the best single classifier's."
        )
    chose = {f"chose_{name}": f"Chose {name}" for name in pool.classifiers}
    tables = [metric_grid(split, each, intervals=False) for each in (SELECTION, chose)]
    galleries = list(results.galleries.disagreements(list(results.methods)))
    return Section("Selection", text, results.charts("agreement"), tables, galleries=galleries)


def _cost(results: Results) -> Section:
    text = (
        "The selector asks for a costly classifier on some scans, and uses a cheap one on the "
        "rest. Random choice asks for as many scans at random; its AUC is the mean over all draws."
    )
    budgeted = [name for name, each in results.methods.items() if each.cost_curve]
    tables = [metric_grid(results.split, COST, only=budgeted)]
    return Section("Cost", text, results.charts("cost"), tables)


def _segmentation(results: Results) -> Section:
    split, text = results.split, "Dice is the overlap with the reader's mask: 1 is the same mask."
    galleries = [each for name in split.segmenters for each in results.galleries.worst_masks(name)]
    tables = [segmenter_grid(split), *mark_grids(split)] if split.segmenters else []
    return Section("Segmentation", text, tables=tables, galleries=galleries)


def _classes(results: Results) -> Section:
    split, classes = results.split, results.pool.classes
    aucs = {"auc_macro": "Macro AUC"} | {class_metric("auc", c): f"AUC, {c}" for c in classes}
    recalls = {"balanced_accuracy": "Balanced accuracy"}
    recalls |= {class_metric("sensitivity", c): f"Sensitivity, {c}" for c in classes}
    recalls |= {"sensitivity_abnormal": "Sensitivity, any lesion"}
    text = "Balanced accuracy is the mean of the classes' sensitivities."
    if len(classes) > 2:
        text += " Each AUC is of one class against the rest, and the macro AUC is their mean."
    return Section("Classes", text, tables=[metric_grid(split, aucs), metric_grid(split, recalls)])


def _high_sensitivity(results: Results) -> Section:
    pool = results.pool
    text = (
        f"At a threshold that was set on training data for a sensitivity of "
        f"{pool.record.evaluation.sensitivity:g}. PPV and NPV are the predictive values of a "
        "positive and of a negative answer."
    )
    if pool.task.is_cancer:
        text += " Biopsies avoided are the benign lesions below it, as a share of all lesions."
    if RADIOLOGISTS in pool.columns:
        text += " Radiologists count as positive from BI-RADS 4."
    tables = [metric_grid(results.split, FIXED), grids.thresholds(pool, results.split)]
    return Section("High sensitivity", text, tables=tables)


def _calibration(results: Results) -> Section:
    tables = [metric_grid(results.split, CALIBRATION)]
    return Section("Calibration", legends.CALIBRATION, results.charts("calibration"), tables)


def _decision_curves(results: Results) -> Section:
    return Section("Decision curves", charts=results.charts("decision-curves"))


def _learning_curve(results: Results) -> Section:
    return Section("Learning curve", charts=results.charts("learning-curve"))


def _subgroups(results: Results) -> Section:
    pool, methods = results.pool, results.methods
    parts = [Section(name, tables=[*grids.subgroups(each)]) for name, each in methods.items()]
    if len(methods) > 1:
        families = methods[pool.methods[0]].subgroups
        small = [family for family, groups in families.items() if len(groups) <= SIDE_BY_SIDE]
        tables = [grids.auc_by_subgroup(pool, results.split, family) for family in small]
        parts.insert(1, Section("All methods' AUC, side by side", tables=tables))
    text = (
        f"The positive class is {pool.task.positive}. A subgroup of one class has no AUC. These "
        "intervals do not allow for the number of subgroups."
    )
    return Section("Subgroups", text, parts=parts)


def _per_lesion(results: Results) -> Section:
    table = metric_grid(results.split, {f"{k}_per_lesion": title for k, title in HEADLINE.items()})
    return Section(
        "Per lesion", "The probabilities of a lesion's views are averaged.", tables=[table]
    )


def _per_patient(results: Results) -> Section:
    text = legends.PER_PATIENT.format(positive=results.pool.task.positive)
    return Section("Per patient", text, tables=[metric_grid(results.split, PER_PATIENT)])


def _referral(results: Results) -> Section:
    text = "The error rate when the most doubtful scans are referred to a person."
    return Section("Referral", text, results.charts("risk-coverage"))


def _robustness(results: Results) -> Section:
    text = "Test scans are perturbed; the models stay as they were trained."
    tables = grids.robustness(results.split)
    if tables[-1].rows:
        text += " A share of 1 means that the selector loses nothing; below 0, it loses more."
    return Section("Robustness", text, results.charts("robustness"), tables)


def _sweep(results: Results) -> Section:
    text = (
        "A method's result is that of the point which was best on each fold's training data. "
        "Single points are exploratory: picking the best of them here overstates its AUC."
    )
    return Section("Sweep", text, tables=[grids.sweep_points(results.split)])


def _features(results: Results) -> Section:
    tables = [grids.features(n, each, results.split.folds) for n, each in results.methods.items()]
    text = f"Weights are towards {results.pool.task.positive}, on scaled features."
    return Section("Features", text, tables=tables)


def _birads(results: Results) -> Section:
    tables = [grids.birads(name, each) for name, each in results.methods.items()]
    return Section("BI-RADS", "Scans by given and by predicted category.", tables=tables)


def _activation_maps(results: Results) -> Section:
    text = (
        "How often the map's peak lies in the lesion. The centre of the network's input is the "
        "baseline to beat."
    )
    tables, galleries = [metric_grid(results.split, ATTENTION)], results.galleries.activation_maps()
    return Section("Activation maps", text, tables=tables, galleries=[*galleries])


def _training(results: Results) -> Section:
    def part(
        name: str, fits: Iterable[tuple[FoldRecord, dict[str, list[tuple[int, float]]]]]
    ) -> Section:
        curves = {
            f"fold {f.fold}" if f.split == "cv" else "all training data": c for f, c in fits if c
        }
        return Section(name, charts=[training_curves(name, curves)] if curves else [])

    def parts() -> Iterator[Section]:
        folds = [fold for fold in results.pool.folds if fold.repeat == results.pool.repeats[0]]
        for name in results.methods:
            yield part(name, ((fold, fold.answers[name].curves) for fold in folds))
        for name in results.split.segmenters:
            yield part(name, ((fold, fold.segmenters[name].curves) for fold in folds))

    text = "As each fit reported them, on training data only."
    return Section("Training curves", text, parts=list(parts()), unfolded=MOST_UNFOLDED)


SECTIONS: list[Callable[[Results], Section]] = [
    *(_errors, _roc, _differences, _cost, _segmentation, _selection, _classes, _high_sensitivity),
    *(_calibration, _decision_curves, _subgroups, _per_lesion, _per_patient, _referral),
    *(_robustness, _sweep, _features, _birads, _activation_maps, _learning_curve, _training),
]
