"""Single facts that all but give the label away, and so make any classifier look good."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.extractor import Extractor
from sonoselect.base.scores import weighted_auc
from sonoselect.cohort.assembly import Cohort
from sonoselect.cohort.patients import sets_by
from sonoselect.features.reader import Reader
from sonoselect.registry.catalogue import Registry

# A real sign of cancer can reach 0.93 by itself. A picture's size or origin should tell nothing.
FEATURE_AUC, CIRCUMSTANCE_AUC = 0.98, 0.9
FEWEST_PATIENTS = 10
MOST_FEATURES = 500


def screening_extractors(registry: Registry, also: Iterable[Extractor] = ()) -> list[Extractor]:
    """The quick extractors that run by default, and any others that are not networks."""
    found = [kind() for kind in registry.all(Extractor) if kind.screens]
    for extractor in also:
        if not extractor.uses_all_cores and extractor not in found:
            found.append(extractor)
    return found


def find_shortcuts(cohort: Cohort, extractors: Sequence[Extractor]) -> list[str]:
    """A sentence for each shortcut. Features are judged source by source, as pooling hides them."""
    label = np.array([sample.label or "" for sample in cohort.samples])
    used, found = cohort.used, []
    sources = [used[rows] for rows in sets_by(cohort.samples[row].source for row in used)]
    for rows in [*sources, used] if len(sources) > 1 else sources:
        where = "the pooled data" if len(sources) > 1 and rows is used else None
        where = where or cohort.samples[rows[0]].source
        lesions = rows[label[rows] != "normal"]
        for among, target in ((lesions, "malignant"), (rows, "normal")):
            positive = label[among] == target
            if _enough(cohort.groups[among], positive):
                found += [
                    f"Shortcut: in {where}, {what} alone tells {target} scans with AUC {auc:.3f}. "
                    "A model can learn that in place of the disease."
                    for what, auc in _circumstances(cohort, among, positive)
                    if auc >= CIRCUMSTANCE_AUC
                ]
        with_mask = lesions[cohort.facts["area"][lesions] > 0]
        if rows is not used or len(sources) == 1:
            found += _features(cohort, extractors, with_mask, label == "malignant", where)
    return found


def _enough(groups: Ints, positive: Mask) -> bool:
    return min(len(set(groups[side])) for side in (positive, ~positive)) >= FEWEST_PATIENTS


def _auc(values: Floats, positive: Mask) -> float:
    return float(weighted_auc(values, positive, np.ones((1, len(values))))[0])


def _circumstances(cohort: Cohort, rows: Ints, positive: Mask) -> Iterator[tuple[str, float]]:
    facts = {name: values[rows] for name, values in cohort.facts.items()}
    sizes = [facts["height"], facts["width"], facts["height"] * facts["width"]]
    exact = _by_category(list(zip(*sizes, strict=True)), cohort.groups[rows], positive)
    yield "the image size", max(exact, *(0.5 + abs(_auc(s, positive) - 0.5) for s in sizes))
    yield "the pixel size", 0.5 + abs(_auc(facts["pixel_size"], positive) - 0.5)
    for kind in cohort.mark_kinds:
        yield f"the presence of {kind}", 0.5 + abs(_auc(facts[kind], positive) - 0.5)
    for column in ("source", "scanner", "site"):
        values = [getattr(cohort.samples[row], column) for row in rows]
        yield f"the {column}", _by_category(values, cohort.groups[rows], positive)


def _by_category(values: Sequence[object], groups: Ints, positive: Mask) -> float:
    """The AUC of the rate among other patients of the same category."""
    hits, counts = np.zeros(len(values)), np.zeros(len(values))
    for sign, keys in ((1, values), (-1, list(zip(values, groups, strict=True)))):
        for rows in sets_by((key,) for key in keys):
            hits[rows] += sign * positive[rows].sum()
            counts[rows] += sign * len(rows)
    return _auc(np.round((hits + positive.mean()) / (counts + 1), 1), positive)


def _features(
    cohort: Cohort, extractors: Sequence[Extractor], rows: Ints, malignant: Mask, where: str
) -> Iterator[str]:
    if not _enough(cohort.groups[rows], malignant[rows]):
        return
    view = cohort.store.view(Reader())
    # A run that needs the scans that fail here will say so.
    rows = rows[~np.isin(rows, list(view.attempt(extractors, rows)))]
    for extractor in extractors:
        table = view.table(extractor)
        if table.names is None or len(table.names) > MOST_FEATURES:
            continue
        aucs = np.array([_auc(column, malignant[rows]) for column in table.values[rows].T])
        best = int(np.nan_to_num(np.abs(aucs - 0.5)).argmax())
        if (auc := max(aucs[best], 1 - aucs[best])) >= FEATURE_AUC:
            yield (
                f"Shortcut: in {where}, the {extractor.screens or 'features'} give the label away: "
                f"{extractor.name}_{table.names[best]} alone has AUC {auc:.3f}. A result that "
                "uses them is no evidence of a good classifier."
            )
