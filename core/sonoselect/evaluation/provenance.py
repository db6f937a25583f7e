"""The part of a run's record that is known before the first fold."""

from datetime import date
from importlib import metadata
from platform import python_version
from uuid import uuid4

from sonoselect.base.component import Component
from sonoselect.base.extractor import Extractor
from sonoselect.base.samples import Sample
from sonoselect.cohort.columns import lookup
from sonoselect.cohort.marks import marks_of
from sonoselect.cohort.shortcuts import find_shortcuts, named_columns, screening_extractors
from sonoselect.config.plan import Plan, Variant, table_of
from sonoselect.config.study import DATA_KEYS, Study
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.record import ComponentRecord, MethodRecord, Record, SampleRecord
from sonoselect.io.digests import digest
from sonoselect.io.documents import Document, flatten
from sonoselect.io.tables import column_key
from sonoselect.registry.code import options_digest
from sonoselect.registry.describing import summary_of
from sonoselect.registry.sources import PACKAGE

LIBRARIES = (
    *("sonoselect", "numpy", "scikit-learn", "scikit-image", "mahotas", "opencv-python-headless"),
    *("tensorflow", "keras", "openvino", "mlflow"),
)
DATA_TABLES = (*DATA_KEYS, "include", "exclude")


def start_record(study: Study, setup: Setup) -> Record:
    """The run folder gives it its id."""
    cohort, experiment, plan = setup.cohort, study.experiment, setup.pipeline.plan
    samples = [
        SampleRecord(
            name=(sample := cohort.samples[row]).name,
            source=sample.source,
            label=sample.label or "",
            group=cohort.group_names[row],
            lesion=sample.lesion and f"{cohort.patients[row]}/{sample.lesion}",
            birads=sample.birads,
            scanner=sample.scanner,
            content=f"{int(cohort.facts['picture'][row]):x}-{int(cohort.facts['mask'][row]):x}",
            test=bool(cohort.is_test[row]),
            columns={header: cells[row] for header, cells in cohort.reported.items()},
            marks=marks_of(cohort.facts, cohort.mark_kinds, row),
        )
        for row in cohort.used
    ]
    components = [part for variant in plan.everything() for part in variant.components()]
    code = [options_digest(component) for component in components]
    files = [each.files() for each in components if isinstance(each, Extractor)]
    inputs = [
        (
            cohort.store.ids[row],
            _fold_cells(study, cohort.samples[row]),
            cohort.store.samples[row].columns,
            cohort.store.samples[row].second_masks,
        )
        for row in (*cohort.used, *cohort.for_segmenters)
    ]
    versions, resolved = _versions(study, set(map(type, components))), study.resolved()
    cohort_text = [sample.model_dump_json() for sample in samples]
    # Code with no source file cannot be told from its last edit, so such a run is always new.
    unique = None if all(code) else uuid4().hex
    return Record(
        id="",
        fingerprint=digest(resolved, cohort_text, inputs, code, files, versions, PACKAGE, unique),
        name=experiment.name,
        date=date.today().isoformat(),
        classes=cohort.task.classes,
        no_lesion=cohort.task.no_lesion,
        parameters=flatten(
            {key: resolved[key] for key in ("seed", "protocol", "patients")}
            | {"preprocess": resolved["preprocess"] | _settled(plan)}
            | {"preprocessors": dict(enumerate(resolved["preprocessors"]))}
            | {"classes": list(cohort.task.classes)}
            | {"evaluation": experiment.evaluation.model_dump(include={"threshold", "sensitivity"})}
            | {"data": sorted({s.source for s in samples if not s.test})}
        )
        | _data_options(resolved),
        stated_sources=[each.source for each in study.datasets if each.is_named],
        evaluation=experiment.evaluation,
        tracking=experiment.tracking,
        data_digest=digest([(s.content, s.label, s.test) for s in samples])[:16],
        versions=versions,
        notes=cohort.findings.notes,
        left_out=cohort.findings.left_out,
        components=_described(components),
        credits={d.source: d.loader.credit for d in (*study.data, *study.test) if d.loader.credit},
        methods=_methods(plan),
        segmenters=list(map(_method, plan.segmenters)),
        samples=samples,
    )


def _fold_cells(study: Study, sample: Sample) -> tuple[str | None, ...]:
    return (
        sample.fold,
        sample.site,
        lookup(sample, column_key(str(study.experiment.protocol.folds))),
    )


def _versions(study: Study, kinds: set[type]) -> dict[str, str]:
    libraries = (each for name in LIBRARIES for each in metadata.distributions(name=name))
    plugins = (each for each in study.registry.offers if each.component in kinds)
    return (
        {"python": python_version()}
        | {each.metadata["Name"]: each.version for each in libraries}
        | {each.origin: each.version for each in plugins if each.version and not each.shipped}
    )


def _described(components: list[Component]) -> list[ComponentRecord]:
    kinds = dict.fromkeys(type(each) for each in components if hasattr(each, "name"))
    return [
        ComponentRecord(kind=k.kind, name=k.name, summary=summary_of(k), citation=k.citation)
        for k in kinds
    ]


def _data_options(resolved: Document) -> Document:
    return {
        f"{key}.{index}.{option}": value
        for key in DATA_TABLES
        for index, table in enumerate(resolved.get(key, ()))
        for option, value in table.items()
        if option != "path"
    }


def _settled(plan: Plan) -> Document:
    """The values that the data gave to keys of `[preprocess]`, such as the common pixel size."""
    preprocessors = (each for variant in plan.variants[:1] for each in variant.preprocessors)
    return {key: value for each in preprocessors for key, value in each if key == each.shorthand}


def _method(variant: Variant) -> MethodRecord:
    features = {f"features.{name}": table_of(each) for name, each in variant.named.items()}
    return MethodRecord(
        name=variant.name,
        kind=variant.component.kind,
        use=variant.component.name,
        parameters=flatten(variant.table() | features),
        exploratory=variant.name != variant.method,
        depends_on=(*variant.candidates, *filter(None, [variant.segmenter])),
    )


def _methods(plan: Plan) -> list[MethodRecord]:
    records = []
    for method, variants in plan.methods().items():
        each = list(map(_method, variants))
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


def with_shortcuts(record: Record, study: Study, setup: Setup) -> Record:
    """The record with the shortcuts that the data offers to these methods."""
    variants = [each for each in setup.pipeline.plan.variants if each.masks != "automatic"]
    used = (extractor for variant in variants for extractor in variant.extractors())
    extractors = screening_extractors(study.registry, used) if variants else []
    found = find_shortcuts(setup.cohort, extractors, named_columns(setup.pipeline.plan))
    return record.model_copy(update={"notes": [*record.notes, *found], "shortcuts": found})
