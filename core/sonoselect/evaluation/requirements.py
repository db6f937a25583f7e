"""Whether the data has what each method needs. This is settled before any slow work."""

import numpy as np

from sonoselect.base.errors import SonoselectError, blame, some, suggest
from sonoselect.base.method import Method
from sonoselect.cohort.assembly import Cohort
from sonoselect.config.plan import Plan, Variant
from sonoselect.pipeline.pipeline import Pipeline

# The kind of annotation gives the label away where chance is ruled out and Cramér's V is this high.
SIGNIFICANCE, ASSOCIATION = 0.001, 0.3


def runnable(plan: Plan, cohort: Cohort, for_new_scans: bool) -> Plan:
    """The plan less what this data cannot run or does not need."""
    if not for_new_scans and cohort.facts["area"][cohort.used].all():
        fallbacks = {v.segmenter for v in plan.variants if v.segmenter and v.masks == "available"}
        needed = {variant.segmenter for variant in plan.variants if variant.masks == "automatic"}
        plan = plan.without({name for name in fallbacks if name not in needed})
    if any(cohort.samples[row].birads for row in cohort.training):
        return plan
    methods = [(v.name, v.component) for v in plan.variants if isinstance(v.component, Method)]
    left = plan.without({name for name, method in methods if method.needs_birads()})
    names = {variant.name for variant in left.variants}
    if skipped := [variant.name for variant in plan.variants if variant.name not in names]:
        message = f"The data has no BI-RADS categories, so {some(skipped)} cannot run."
        if not names:
            raise SonoselectError(f"{message} Add a `birads` column, or another classifier.")
        cohort.findings.notes.append(message)
    return left


def require_data(pipeline: Pipeline, cohort: Cohort, file: str) -> None:
    for variant in pipeline.plan.everything():
        method, classes = variant.component, cohort.task.classes
        with blame(f"{file}: {method.kind}s.{variant.method}"):
            if isinstance(method, Method) and method.needs_two_classes() and len(classes) > 2:
                raise SonoselectError(
                    f'"{method.name}" handles two classes, and this study has {len(classes)}: '
                    f"{some(classes)}. Group the classes, or remove this table."
                )
            if pipeline.requires_mask(variant):
                _require_masks(variant, cohort)
            elif variant.masks in ("available", "reader") and variant.reads_masks():
                _require_fair_annotations(cohort)
            _require_columns(variant, cohort)


def _require_masks(variant: Variant, cohort: Cohort) -> None:
    needy = [f'its extractor "{e.name}"' for e in variant.extractors() if e.needs_mask()]
    needs, instead = f"{needy[0] if needy else 'it'} needs a mask", "use the `auto` preset"
    if no_lesion := cohort.task.no_lesion:
        raise SonoselectError(
            f'{needs}, and {no_lesion} scans have none. Leave "{no_lesion}" out of `classes`, or '
            f"{instead}."
        )
    lacking = cohort.used[cohort.facts["area"][cohort.used] == 0]
    if boxes := sorted(cohort.samples[row].name for row in lacking if cohort.facts["box"][row]):
        raise SonoselectError(
            f"{needs} that follows the lesion's contour, and those of {len(boxes)} scans are boxes "
            f"({some(boxes)}). Give contours, or use the `best` preset, which turns a box into one."
        )
    if names := sorted(cohort.samples[row].name for row in lacking):
        raise SonoselectError(
            f"{needs}, and {len(names)} scans have none or an empty one ({some(names)}). Add their "
            f"masks, leave them out with an [[exclude]] table, or {instead}."
        )


def _require_fair_annotations(cohort: Cohort) -> None:
    """A method could tell a reader's contour from a segmenter's, and so learn who got which."""
    rows = cohort.training
    kinds = np.where(cohort.facts["area"][rows] > 0, 2, cohort.facts["box"][rows])
    if len(set(kinds)) < 2:
        return
    from scipy.stats import contingency

    patients = np.unique(cohort.groups[rows], return_index=True)[1]
    table = contingency.crosstab(kinds[patients], cohort.labels[rows][patients]).count
    test = contingency.chi2_contingency(table, correction=False)
    related = test.pvalue < SIGNIFICANCE and contingency.association(table) >= ASSOCIATION
    if related or cohort.task.no_lesion:
        raise SonoselectError(
            "whether a scan has a contour, a box or no mask depends on its class, so the masks "
            'would give the label away. Annotate all classes alike, or set masks = "automatic", '
            "as the `auto` preset does."
        )


def _require_columns(variant: Variant, cohort: Cohort) -> None:
    for column in variant.columns():
        for row in cohort.used:
            if cohort.store.samples[row].cell(column) is None:
                sample = cohort.samples[row]
                raise SonoselectError(
                    f'{sample.source} has no column "{column}". {suggest(column, sample.columns)}'
                )
