"""What a report says of the whole run: its protocol, its cohort and its options."""

from collections import Counter

from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Summary
from sonoselect.reporting.tables import SPLITS, Grid


def facts(record: Record, summary: Summary) -> dict[str, str]:
    """What a reader needs before the first figure."""
    positive, threshold = record.task.positive, record.evaluation.threshold
    rule = f"a scan is called {positive} from a probability of {threshold:g}."
    if len(record.classes) > 2:
        rule = "AUC, sensitivity and specificity are for it against the rest. "
        rule += "A scan is given its likeliest class."
    lines = {
        "Classes": f"{', '.join(record.classes)}. The positive class is {positive}; {rule}",
        "Data": ", ".join(dict.fromkeys(row.source for row in summary.cohort)) + ".",
        "Protocol": protocol(record),
        "Intervals": f"95%, in brackets, from {record.evaluation.resamples} resamples of patients.",
        "Date": record.date,
        "For a paper": "sonoselect paper RUN_FOLDER writes tables, figures and a methods draft.",
    }
    return {title: text for title, text in lines.items() if text}


def cohort_grid(summary: Summary) -> Grid:
    rows = [
        [row.source, SPLITS[row.split].lower(), str(row.patients), *map(str, row.scans.values())]
        for row in summary.cohort
    ]
    return Grid(["Source", "Used for", "Patients", *summary.classes], rows, text_columns=2)


def accounting(record: Record) -> Grid:
    """Every scan that was read: used, or left out for a reason."""
    reasons = Counter(each.reason for each in record.left_out)
    rows = [["Read", str(len(record.samples) + reasons.total())]]
    rows += [[f"Left out: {reason}", str(count)] for reason, count in reasons.most_common()]
    rows += [["Analysed", str(len(record.samples))]]
    return Grid(["Scans", "Count"], rows if reasons else [], sortable=False)


def option_grids(record: Record) -> list[Grid]:
    components = [each for each in (*record.segmenters, *record.methods) if not each.exploratory]
    rows = [
        [
            each.name,
            each.use,
            "; ".join(f"{key} = {value}" for key, value in with_values(each.parameters)),
        ]
        for each in components
    ]
    kinds = {each.name: each.kind for each in components}
    settings = [[key, value] for key, value in with_values(record.parameters)]
    return [
        Grid(["Name", "Plugin", "Options"], rows, kinds=kinds, text_columns=3, sortable=False),
        Grid(["Setting", "Value"], settings, text_columns=2, sortable=False),
    ]


def with_values(options: dict[str, object]) -> list[tuple[str, str]]:
    """Those that have a value."""
    unset: tuple[object, ...] = (None, "", [], (), {})
    return [
        (key, str(value)) for key, value in options.items() if key != "use" and value not in unset
    ]


def protocol(record: Record) -> str:
    folds = [fold for fold in record.folds if fold.split == "cv"]
    sentences = []
    if folds:
        repeats, by = len({fold.repeat for fold in folds}), record.parameters.get("protocol.folds")
        text = f"{len(folds) // repeats}-fold cross-validation"
        if isinstance(by, str):
            text += " on the data's own folds" if by == "official" else f" by {by}"
        text += f", repeated {repeats} times" if repeats > 1 else ""
        sentences.append(f"{text}, with no patient on both sides of a split.")
        if any(len(fold.selector) for fold in folds):
            sentences.append("Each training set is halved between classifiers and selectors.")
        elif any(each.kind == "selector" for each in record.methods):
            sentences.append("Selectors learn from the classifiers' out-of-fold probabilities.")
    if not any(len(fold.train) for fold in record.folds):
        sentences.append("A saved model predicts an external test set. Nothing is fitted.")
    elif len(folds) < len(record.folds):
        sentences.append("The external test set is predicted by one fit on all training data.")
    return " ".join(sentences)
