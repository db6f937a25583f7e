"""The tables of the report's sections."""

from collections.abc import Iterator, Sequence

from sonoselect.evaluation.perturbations import A_THIRD
from sonoselect.evaluation.summary import MethodSummary, SplitSummary
from sonoselect.reporting.tables import HEADLINE, Grid, metric_grid

MOST_FEATURES = 10
Titled = Iterator[tuple[str, Grid]]

FIXED = {
    "fixed_sensitivity": "Sensitivity",
    "fixed_specificity": "Specificity",
    "fixed_ppv": "PPV",
    "fixed_npv": "NPV",
    "biopsies_avoided": "Biopsies avoided",
}
SELECTION = {
    "right_when_disputed": "Right where they disagree",
    "regret": "Regret",
    "flipped": "Diagnosis flipped",
    "flipped_rightly": "Flips that were right",
    "referred": "Referred",
    "accuracy_unreferred": "Accuracy on the rest",
}
ATTENTION = {"peak_in_lesion": "The map's peak", "centre_in_lesion": "The picture's centre"}


def sections(split: SplitSummary, classes: Sequence[str]) -> dict[str, list[tuple[str, Grid]]]:
    """Tables with their captions, by section. Empty ones are left out."""
    methods = {
        n: m for n, m in split.methods.items() if m.kind != "reference" and not m.exploratory
    }
    chose = {f"chose_{name}": f"Chose {name}" for name in methods}
    per_lesion = {f"{key}_per_lesion": title for key, title in HEADLINE.items()}
    by_class = {"balanced_accuracy": "Balanced accuracy"}
    by_class |= {f"sensitivity_{name}": f"Sensitivity, {name}" for name in (*classes, "abnormal")}
    rows = [[d.method, d.reference, d.auc.text(sign="+")] for d in split.differences]
    tables = {
        "differences": [("", Grid(["Method", "Against", "Difference in AUC"], rows))],
        "selection": [("", metric_grid(split, chose | SELECTION, intervals=False))],
        "fixed": [("", metric_grid(split, FIXED))],
        "lesions": [("", metric_grid(split, per_lesion))],
        "calibration": [("", metric_grid(split, {"brier": "Brier score"}))],
        "classes": [("", metric_grid(split, by_class))],
        "confusion": list(_confusions(methods, classes)),
        "subgroups": list(_subgroups(methods)),
        "birads": list(_birads(methods)),
        "attention": [("", metric_grid(split, ATTENTION))],
        "features": list(_features(methods, split.folds)),
        "sweep": list(_points(methods)),
        "robustness": list(_robustness(methods)),
    }
    return {name: [each for each in grids if each[1].rows] for name, grids in tables.items()}


def _confusions(methods: dict[str, MethodSummary], classes: Sequence[str]) -> Titled:
    for name, method in methods.items():
        rows = [
            [c, *(f"{n:.0f}" for n in row)]
            for c, row in zip(classes, method.confusion, strict=True)
        ]
        yield name, Grid(["True \\ predicted", *classes], rows)


def _subgroups(methods: dict[str, MethodSummary]) -> Titled:
    for family, groups in next(iter(methods.values())).subgroups.items():
        header = ["Method", *(f"{n} ({g.malignant} of {g.scans})" for n, g in groups.items())]
        title = "BI-RADS category" if family == "birads" else family
        for metric in ("auc", "accuracy"):
            rows = [
                [
                    name,
                    *(getattr(group, metric).text(2) for group in each.subgroups[family].values()),
                ]
                for name, each in methods.items()
            ]
            yield f"{HEADLINE[metric]} by {title} (malignant of all scans)", Grid(header, rows)


def _birads(methods: dict[str, MethodSummary]) -> Titled:
    for name, method in methods.items():
        categories = sorted(
            {each for row in method.birads.values() for each in row} | {*method.birads}
        )
        rows = [
            [given, *(f"{row.get(each, 0):.0f}" for each in categories)]
            for given, row in method.birads.items()
        ]
        yield name, Grid(["Given \\ predicted", *categories], rows)


def _features(methods: dict[str, MethodSummary], folds: int) -> Titled:
    for name, method in methods.items():
        rows = [
            [feature, f"{len(weights)} of {folds}", f"{sum(weights) / folds:+.2f}"]
            for feature, weights in list(method.kept.items())[:MOST_FEATURES]
        ]
        yield (
            f"{name}: {len(method.kept)} ever kept",
            Grid(["Feature", "Folds", "Mean weight"], rows),
        )


def _points(methods: dict[str, MethodSummary]) -> Titled:
    rows = [[point, str(n)] for method in methods.values() for point, n in method.points.items()]
    yield "", Grid(["Point", "Folds that chose it"], rows)


def _robustness(methods: dict[str, MethodSummary]) -> Titled:
    found = {name: m.robustness[A_THIRD] for name, m in methods.items() if A_THIRD in m.robustness}
    losers = list(dict.fromkeys(name for each in found.values() for name in each.kept))
    rows = [
        [name, each.clean.text(), each.spoiled.text()]
        + [each.kept[loser].text(2) if loser in each.kept else "" for loser in losers]
        for name, each in found.items()
    ]
    header = ["Method", "AUC, clean", "AUC, spoiled"]
    yield (
        A_THIRD.capitalize(),
        Grid(header + [f"Share of {n}'s loss avoided" for n in losers], rows),
    )
