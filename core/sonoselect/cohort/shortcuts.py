"""Single facts that all but give the label away, and so make any classifier look good."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.errors import SonoselectError
from sonoselect.base.extractor import Extractor
from sonoselect.base.scores import weighted_auc
from sonoselect.cohort.assembly import Cohort
from sonoselect.cohort.columns import is_birads
from sonoselect.cohort.image_statistics import annotation
from sonoselect.cohort.marks import FURNITURE
from sonoselect.cohort.patients import sets_by
from sonoselect.config.plan import Plan
from sonoselect.features.reader import Reader
from sonoselect.io.tables import column_key
from sonoselect.io.values import is_blank, parse_number, plain
from sonoselect.registry.catalogue import Registry

# A real sign of disease can reach 0.93 by itself. An image's size or origin should tell nothing.
FEATURE_AUC, CIRCUMSTANCE_AUC = 0.98, 0.9
# Patients on each side. With few, only a fact that tells every label is unlikely to be chance.
FEWEST_PATIENTS, FEWEST_IF_PERFECT = 10, 5
MOST_FEATURES = 500
TRIAL_PATIENTS = (40, 100, 250)
ORIGINS = ("source", "scanner", "site")


@dataclass(frozen=True)
class _Contrast:
    """One class against the rest, among some rows of the cohort."""

    name: str
    rows: Ints
    positive: Mask
    groups: Ints

    def among(self, kept: Mask | Ints) -> "_Contrast":
        return _Contrast(self.name, self.rows[kept], self.positive[kept], self.groups[kept])

    @property
    def patients(self) -> int:
        """The number on the smaller side."""
        return min(len(set(self.groups[side])) for side in (self.positive, ~self.positive))

    def auc(self, values: Floats) -> float:
        return float(weighted_auc(values, self.positive, np.ones((1, len(values))))[0])

    def by_rank(self, values: Floats) -> float:
        """The AUC, whether high values or low ones point to the class."""
        return 0.5 + abs(self.auc(values) - 0.5)

    def by_category(self, values: Sequence[Hashable]) -> float:
        """The AUC of the class's rate among other patients of the same category."""
        hits, counts = np.zeros(len(values)), np.zeros(len(values))
        for sign, keys in ((1, values), (-1, list(zip(values, self.groups, strict=True)))):
            for rows in sets_by((key,) for key in keys):
                hits[rows] += sign * self.positive[rows].sum()
                counts[rows] += sign * len(rows)
        return self.auc(np.round((hits + self.positive.mean()) / (counts + 1), 1))

    def is_shortcut(self, auc: float, limit: float = CIRCUMSTANCE_AUC) -> bool:
        if self.patients >= FEWEST_PATIENTS:
            return auc >= limit
        return auc == 1 and self.patients >= FEWEST_IF_PERFECT


def screening_extractors(registry: Registry, also: Iterable[Extractor] = ()) -> list[Extractor]:
    """The quick extractors that run by default, and any others that are not networks."""
    found = [kind() for kind in registry.all(Extractor) if kind.screens]
    for extractor in also:
        if not extractor.uses_all_cores and extractor not in found:
            found.append(extractor)
    return found


def named_columns(plan: Plan) -> list[str]:
    """The clinical columns that methods read. Imported probabilities are meant to predict."""
    imported = {
        f"{column_key(each.prefix)}_{column}"
        for each in plan.importers()
        for column in each.imported_columns()
    }
    columns = dict.fromkeys(column for variant in plan.variants for column in variant.columns())
    return [column for column in columns if column not in imported]


def find_shortcuts(
    cohort: Cohort, extractors: Sequence[Extractor], columns: Sequence[str] = ()
) -> list[str]:
    """A sentence for each shortcut. `columns` are those of the data's table that methods read.

    Features are judged source by source, as pooling hides them.
    """
    # What an extractor makes of such columns is judged on their cells.
    extractors = [e for e in extractors if e.needs_mask() or not {*e.needs_columns()} & {*columns}]
    columns = [column for column in columns if column not in ORIGINS]
    used, found = cohort.used, list[str]()
    sources = [used[rows] for rows in sets_by(cohort.samples[row].source for row in used)]
    parts = {cohort.samples[rows[0]].source: rows for rows in sources}
    for where, rows in parts.items():
        found += _from_tables(cohort, rows, where, columns)
        found += _from_features(cohort, rows, where, extractors)
    if len(parts) > 1:
        found += _from_tables(cohort, used, "the pooled data", columns)
    return found


def _contrasts(cohort: Cohort, rows: Ints) -> Iterator[_Contrast]:
    """Each class of lesion against the other lesions, and scans without a lesion against all."""
    task, labels = cohort.task, np.array([cohort.samples[row].label for row in rows])
    is_lesion = labels != task.no_lesion
    names = [name for name in task.classes if name != task.no_lesion and name in labels]
    for name in names if len(names) > 2 else names[1:]:
        yield _Contrast(name, rows, labels == name, cohort.groups[rows]).among(is_lesion)
    if task.no_lesion:
        yield _Contrast(task.no_lesion, rows, ~is_lesion, cohort.groups[rows])


def _from_tables(cohort: Cohort, rows: Ints, where: str, columns: Sequence[str]) -> Iterator[str]:
    for contrast in _contrasts(cohort, rows):
        if contrast.patients < FEWEST_IF_PERFECT:
            continue
        tells = f"alone tells {contrast.name} scans with AUC"
        for what, auc in _circumstances(cohort, contrast):
            if contrast.is_shortcut(auc):
                yield (
                    f"Shortcut: in {where}, {what} {tells} {auc:.3f}. A model can learn that in "
                    "place of the disease."
                )
        for column in columns:
            if found := _column(cohort, contrast, column):
                yield (
                    f'Shortcut: in {where}, the column "{column}"{found[0]} {tells} '
                    f"{found[1]:.3f}. Unless it is known before the diagnosis, leave it out."
                )


def _circumstances(cohort: Cohort, contrast: _Contrast) -> Iterator[tuple[str, float]]:
    rows, facts = contrast.rows, cohort.facts
    height, width = facts["height"][rows], facts["width"][rows]
    exact_size = contrast.by_category(list(zip(height, width, strict=True)))
    yield "the image size", max(exact_size, *map(contrast.by_rank, (height, width, height * width)))
    yield "the pixel size", contrast.by_rank(facts["pixel_size"][rows])
    for kind in cohort.mark_kinds:
        yield f"the presence of {kind}", contrast.by_rank(facts[kind][rows])
    yield "the scanner's furniture", contrast.by_rank(facts[FURNITURE][rows])
    if contrast.name != cohort.task.no_lesion:  # Those scans have no mask, and no model sees that.
        kinds = [annotation(facts, row) for row in rows]
        yield "the kind of annotation (contour, box or none)", contrast.by_category(kinds)
    for column in ORIGINS:
        cells = [cohort.samples[row].cell(column) for row in rows]
        yield f"the {column}", contrast.by_category(cells)


def _column(cohort: Cohort, contrast: _Contrast, column: str) -> tuple[str, float] | None:
    """The words for the scans on which a column is a shortcut, and its AUC there."""
    texts = [cohort.samples[row].cell(column) or "" for row in contrast.rows]
    cells = np.array(["" if is_blank(text) else text for text in texts])
    # BI-RADS is meant to predict the label, and does so well.
    limit = FEATURE_AUC if is_birads(column) else CIRCUMSTANCE_AUC
    for words, kept in (("", np.ones(len(cells), bool)), (", where it is filled in,", cells != "")):
        part = contrast.among(kept)
        if part.patients >= FEWEST_IF_PERFECT:
            auc = _cells_auc(part, cells[kept].tolist())
            if part.is_shortcut(auc, limit):
                return words, auc
    return None


def _cells_auc(contrast: _Contrast, cells: Sequence[str]) -> float:
    """Numbers may be codes, so they are tried as categories too. A blank is a value of its own."""
    as_categories = contrast.by_category(list(map(plain, cells)))
    numbers = np.array(list(map(_number, cells)))
    with_blanks = (np.nan_to_num(numbers, nan=blank) for blank in (-math.inf, math.inf))
    return max(as_categories, *map(contrast.by_rank, with_blanks))


def _number(cell: str) -> float:
    try:
        number = parse_number(cell)
    except SonoselectError:
        return math.nan
    return math.nan if number is None else number


def _from_features(
    cohort: Cohort, rows: Ints, where: str, extractors: Sequence[Extractor]
) -> Iterator[str]:
    for contrast in _contrasts(cohort, rows):
        if contrast.name == cohort.task.no_lesion:
            continue
        with_mask = contrast.among(cohort.facts["area"][contrast.rows] > 0)
        found = [
            *_screen(cohort, with_mask, [each for each in extractors if each.needs_mask()]),
            *_screen(cohort, contrast, [each for each in extractors if not each.needs_mask()]),
        ]
        for extractor, feature, auc in found:
            yield (
                f"Shortcut: in {where}, the {extractor.screens or 'features'} give the label away: "
                f"{extractor.name}_{feature} alone tells {contrast.name} scans with AUC {auc:.3f}. "
                "A result that uses them is no evidence of a good classifier."
            )


def _screen(
    cohort: Cohort, contrast: _Contrast, extractors: Sequence[Extractor]
) -> list[tuple[Extractor, str, float]]:
    """The extractors with a feature that is a shortcut. Most are cleared on a few patients."""
    if contrast.patients < FEWEST_PATIENTS:
        return []
    # Rows are in the order of their digests, so the first patients are a random sample.
    one_each = np.sort(np.unique(2 * contrast.groups + contrast.positive, return_index=True)[1])
    sides = one_each[contrast.positive[one_each]], one_each[~contrast.positive[one_each]]
    for count in (n for n in TRIAL_PATIENTS if 2 * n < len(contrast.rows)):
        trial = contrast.among(np.concatenate([side[:count] for side in sides]))
        largest_error = math.sqrt(FEATURE_AUC * (1 - FEATURE_AUC) / trial.patients)
        suspects = _best_features(cohort, trial, extractors, FEATURE_AUC - 3 * largest_error)
        extractors = [extractor for extractor, _, _ in suspects]
    return list(_best_features(cohort, contrast, extractors, FEATURE_AUC))


def _best_features(
    cohort: Cohort, contrast: _Contrast, extractors: Sequence[Extractor], limit: float
) -> Iterator[tuple[Extractor, str, float]]:
    view = cohort.store.view(Reader())
    failed = view.attempt(extractors, contrast.rows)  # A run that needs these scans will say so.
    for extractor in extractors:
        table = view.table(extractor)
        if table.names is None or len(table.names) > MOST_FEATURES:
            continue
        known = contrast.among(table.known[contrast.rows]) if failed else contrast
        if known.patients < FEWEST_PATIENTS:
            continue
        aucs = [known.by_rank(column) for column in view.values(extractor, known.rows).T]
        if max(aucs) >= limit:
            yield extractor, table.names[int(np.argmax(aucs))], max(aucs)
