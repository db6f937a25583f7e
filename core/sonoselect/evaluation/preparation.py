"""From a validated study to a bench with its features ready."""

from collections.abc import Iterable
from importlib import metadata
from platform import python_version
from uuid import uuid4

from sonoselect.base.errors import SonoselectError, some, suggest
from sonoselect.base.extractor import Extractor
from sonoselect.cohort.assembly import Cohort, assemble
from sonoselect.cohort.shortcuts import find_shortcuts
from sonoselect.config.methods import Plan, Variant, table_of
from sonoselect.config.study import Study
from sonoselect.evaluation.folds import Bench
from sonoselect.evaluation.record import MethodRecord, Record, SampleRecord
from sonoselect.io.digests import CORE, digest, options_digest
from sonoselect.io.documents import flatten
from sonoselect.registry.catalogue import Registry

LIBRARIES = (
    *("sonoselect", "numpy", "scikit-learn", "scikit-image", "mahotas", "opencv-python-headless"),
    *("tensorflow", "keras", "openvino", "mlflow"),
)


def require_inputs(study: Study) -> None:
    if not study.data:
        raise SonoselectError(f"{study.file}: no data. Pass --data PATH, or add a [[data]] table.")
    if not study.plan.variants:
        raise SonoselectError(f"{study.file}: no classifier. Add a [classifiers.NAME] table.")


def prepare(study: Study) -> Bench:
    """Check the data, and that it has what each method needs."""
    require_inputs(study)
    return bench_for(study, assemble(study))


def bench_for(study: Study, cohort: Cohort) -> Bench:
    plan = _runnable(study.plan, cohort)
    for variant in plan.variants:
        _require_masks(variant, cohort, study.file)
        _require_columns(variant, cohort, study.file)
    return Bench(study.experiment, plan, cohort)


def extract(bench: Bench) -> None:
    """Compute all declared features, reading each scan once for each way of preparing it."""
    by_reader: dict[str, list[Variant]] = {}
    for variant in bench.plan.variants:
        by_reader.setdefault(repr(bench.reader(variant)), []).append(variant)
    for variants in by_reader.values():
        extractors = [extractor for variant in variants for extractor in variant.extractors()]
        for spoil, rows in [(None, bench.cohort.used), *bench.spoilings()]:
            bench.scans(rows, variants[0], spoil).prefetch(*extractors)


def screening_extractors(registry: Registry, also: Iterable[Extractor] = ()) -> list[Extractor]:
    """The quick extractors that run by default, and any others that are not networks."""
    found = [kind() for kind in registry.all(Extractor) if kind.screens]
    for extractor in also:
        if not extractor.uses_all_cores and repr(extractor) not in map(repr, found):
            found.append(extractor)
    return found


def shortcuts(bench: Bench, registry: Registry) -> list[str]:
    used = (each for variant in bench.plan.variants for each in variant.extractors())
    return find_shortcuts(bench.cohort, screening_extractors(registry, used))


def _runnable(plan: Plan, cohort: Cohort) -> Plan:
    if any(cohort.samples[row].birads for row in cohort.training):
        return plan
    left = plan.without({v.name for v in plan.variants if v.component.needs_birads()})
    names = {variant.name for variant in left.variants}
    if skipped := [variant.name for variant in plan.variants if variant.name not in names]:
        message = f"The data has no BI-RADS categories, so {some(skipped)} cannot run."
        if not names:
            raise SonoselectError(f"{message} Add a `birads` column, or another classifier.")
        cohort.findings.notes.append(message)
    return left


def _require_masks(variant: Variant, cohort: Cohort, file: str) -> None:
    needy = [f'its extractor "{e.name}"' for e in variant.extractors() if e.needs_mask()]
    if not (needy or variant.component.needs_mask()):
        return
    maskless = sorted(cohort.maskless(cohort.used))
    place = f"{file}: {variant.component.kind}s.{variant.method}: {needy[0] if needy else 'it'}"
    if "normal" in cohort.classes:
        raise SonoselectError(
            f'{place} needs a mask, and normal scans have none. Leave "normal" out of `classes`, '
            "or use a method that reads whole scans."
        )
    if maskless:
        raise SonoselectError(
            f"{place} needs a mask, and {len(maskless)} scans have none or an empty one "
            f"({some(maskless)}). Add their masks, or use a method that reads whole scans."
        )


def _require_columns(variant: Variant, cohort: Cohort, file: str) -> None:
    for extractor in variant.extractors():
        for column in extractor.needs_columns():
            for sample in (cohort.samples[row] for row in cohort.used):
                if column not in sample.columns:
                    raise SonoselectError(
                        f'{file}: extractor "{extractor.name}": {sample.source} has no column '
                        f'"{column}" that may be a feature; those that state the diagnosis never '
                        f"are. {suggest(column, sample.columns)}"
                    )


def start_record(study: Study, bench: Bench) -> Record:
    """All that is known before the first fold. The run folder gives it its id."""
    cohort, experiment = bench.cohort, study.experiment
    samples = [
        SampleRecord(
            name=(sample := cohort.samples[row]).name,
            source=sample.source,
            label=sample.label or "",
            group=cohort.group_names[row],
            lesion=sample.lesion and f"{cohort.patients[row]}/{sample.lesion}",
            birads=sample.birads,
            scanner=sample.scanner,
            content=f"{int(cohort.facts['picture'][row]):x}-{int(cohort.facts['outline'][row]):x}",
            test=bool(cohort.is_test[row]),
        )
        for row in cohort.used
    ]
    components = [
        component
        for variant in bench.plan.variants
        for component in (variant.component, *variant.extractors())
    ]
    code = [options_digest(component) for component in components]
    files = [each.files() for each in components if isinstance(each, Extractor)]
    inputs = [
        (cohort.store.ids[row], (sample := cohort.samples[row]).fold, sample.site, sample.columns)
        for row in cohort.used
    ]
    kinds = {type(component) for component in components}
    versions = {"python": python_version()} | {
        each.metadata["Name"]: each.version
        for name in LIBRARIES
        for each in metadata.distributions(name=name)
    }
    versions |= {
        offer.origin: offer.version
        for offer in study.registry.offers
        if offer.component in kinds and offer.version not in ("", versions["sonoselect"])
    }
    resolved = study.resolved()
    # Code with no source file cannot be told from its last edit, so such a run is always new.
    unique = None if all(code) else uuid4().hex
    return Record(
        id="",
        fingerprint=digest(resolved, samples, inputs, code, files, versions, CORE, unique),
        name=experiment.name,
        classes=cohort.classes,
        parameters=flatten(
            {key: resolved[key] for key in ("seed", "protocol", "preprocess", "patients")}
            | {"classes": list(cohort.classes)}
            | {"evaluation": experiment.evaluation.model_dump(include={"threshold", "sensitivity"})}
            | {"data": sorted({s.source for s in samples if not s.test})}
        ),
        evaluation=experiment.evaluation,
        tracking=experiment.tracking,
        data_digest=digest([(s.content, s.label, s.test) for s in samples])[:16],
        versions=versions,
        notes=cohort.findings.notes,
        left_out=cohort.findings.left_out,
        methods=_methods(bench.plan),
        samples=samples,
    )


def _methods(plan: Plan) -> list[MethodRecord]:
    records = []
    for method, variants in plan.methods().items():
        each = [
            MethodRecord(
                name=variant.name,
                kind=variant.component.kind,
                use=variant.component.name,
                parameters=flatten(
                    table_of(variant.component)
                    | {f"features.{name}": table_of(e) for name, e in variant.named.items()}
                ),
                exploratory=variant.name != method,
            )
            for variant in variants
        ]
        if each[0].exploratory:
            shared = {
                key: value
                for key, value in each[0].parameters.items()
                if all(other.parameters.get(key) == value for other in each)
            }
            update = {"name": method, "parameters": shared, "exploratory": False}
            records.append(each[0].model_copy(update=update))
        records += each
    return records
