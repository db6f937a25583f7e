"""Fitting an experiment on all of its data, as for outside test data, and saving that."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError, suggest
from sonoselect.base.method import FeatureClassifier
from sonoselect.base.reading import Reading
from sonoselect.base.samples import LeftOut
from sonoselect.base.workers import Jobs
from sonoselect.commands.run_folder import RUNS
from sonoselect.config.plan import Plan, table_of
from sonoselect.config.study import DataLike, PathLike, Source, Study, load_study
from sonoselect.evaluation.folder import RECORD, RunFolder, read_record
from sonoselect.evaluation.preparation import prepare
from sonoselect.evaluation.provenance import start_record, with_shortcuts
from sonoselect.evaluation.record import MethodRecord, Record
from sonoselect.evaluation.splits import refit
from sonoselect.io.guard import Guard
from sonoselect.pipeline.archive import save
from sonoselect.pipeline.batches import Batch, TrainingSet
from sonoselect.pipeline.fingerprints import fingerprints
from sonoselect.pipeline.model import Facts, Model
from sonoselect.pipeline.pipeline import Pipeline
from sonoselect.pipeline.reference import Detector, Distributions, detector_features, detector_input
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.card import model_card, origin_of
from sonoselect.reporting.run import Run
from sonoselect.reporting.tracking.models import log_model


@dataclass(frozen=True, eq=False)
class Trained:
    """`uri` is the model's address in MLflow, if it was logged."""

    model: Model
    uri: str | None
    notes: list[str]
    left_out: list[LeftOut]


def train(
    experiment: Source,
    *,
    out: PathLike,
    data: Sequence[DataLike] | DataLike = (),
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    run: PathLike | None = None,
    register: str | None = None,
    jobs: Jobs = None,
    registry: Registry | PathLike | None = None,
    overwrite: bool = False,
) -> Trained:
    """Fit all methods, or one and its classifiers, on all of the data, and save them to `out`.

    The card quotes `run`, or else a run in `runs/` of the same methods on the same data.
    `register` is a name in MLflow's model registry.
    """
    settings = {**(settings or {}), "test": [], "evaluation.robustness": 0}
    study = load_study(experiment, data=data, settings=settings, registry=registry, jobs=jobs)
    study = replace(study, plan=_narrowed(study.plan, method))
    (guard := Guard(tuple(study.inputs()), overwrite)).file(out := Path(out))
    if register and not study.experiment.tracking.enabled:
        raise SonoselectError("--register needs MLflow. Set tracking.enabled=true.")
    setup = prepare(study, for_new_scans=True)
    _narrowed(setup.pipeline.plan, method)  # The data may have ruled it out.
    guard.reading(setup.cohort.samples).file(out)
    record = start_record(study, setup)
    results = _matching_run(record, run)
    setup.extract()
    record = with_shortcuts(record, study, setup)

    work = RunFolder(out.with_name(f".{out.name}.training"), record.fingerprint)
    with work.claimed():
        setup = replace(setup, checkpoints=work.work, progress=study.registry.progress)
        training = setup.training_set(refit(setup.cohort, study.experiment.seed))
        pipeline = setup.pipeline.fit(training)
        pipeline = pipeline.only(pipeline.points.values())
        facts = _facts(study, pipeline, training, method or _best(pipeline), record)
        summary = results.summary if results else None
        origin = origin_of(record, facts.method, results.record if results else None, summary)
        facts = facts.model_copy(update={"origin": origin})
        card = model_card(record, pipeline, facts.method, summary)
        save(model := Model(pipeline, facts, card), out, study.registry)
    work.tidy()
    with contextlib.suppress(OSError):
        work.path.rmdir()

    uri = None
    try:
        if study.experiment.tracking.enabled:
            uri = log_model(model, out, record, results, register, study.registry)
    except SonoselectError as error:
        if register:
            raise
        logging.getLogger("sonoselect").warning("%s", error)
    return Trained(model, uri, record.notes, record.left_out)


def _narrowed(plan: Plan, method: str | None) -> Plan:
    if method is None:
        return plan
    if method not in (methods := plan.methods()):
        raise SonoselectError(f'--method: no method "{method}" can run. {suggest(method, methods)}')
    return plan.only(variant.name for variant in methods[method])


def _best(pipeline: Pipeline) -> str:
    """The selector, or else the classifier, with the highest AUC on training data.

    One that works under a budget comes first, since it was asked for to save cost, not to win.
    """

    def rank(name: str) -> tuple[bool, bool, bool, float]:
        method = pipeline.methods[pipeline.points[name]]
        variant, auc = method.variant, float(np.nan_to_num(method.inner_auc))
        return method.has_budget, bool(variant.candidates), variant.masks != "reader", auc

    return max(pipeline.points, key=rank)


def _facts(
    study: Study, pipeline: Pipeline, training: TrainingSet, method: str, record: Record
) -> Facts:
    distributions, batch = {}, training.batch
    for name, fitted in pipeline.methods.items():
        if isinstance(fitted.variant.component, FeatureClassifier):
            readable = pipeline.readable(fitted.variant, batch)
            scans = fitted.transformed(pipeline.scans(fitted.variant, batch)).take(readable)
            values, labels = scans.features().values, training.labels[readable]
            distributions[name] = Distributions.of(values, labels, len(pipeline.task.classes))
    features = detector_features(pipeline)
    return Facts(
        name=record.name,
        method=method,
        threshold=record.evaluation.threshold,
        versions=record.versions,
        detector=Detector.of(detector_input(pipeline, features, batch), training.context),
        detector_features=features,
        distributions=distributions,
        sensitivity=pipeline.sensitivity,
        knows_training_scans=True,
        fingerprints=sorted(
            fingerprints(Batch(batch.store, np.union1d(batch.rows, training.mask_rows)))
        ),
        data=[table_of(dataset.loader) for dataset in study.data],
        reading=Reading.agreed([dataset.reading for dataset in study.data]),
        bit_depths=sorted({batch.store.samples[row].depth_in_set or 8 for row in batch.rows}),
    )


def _settings(method: MethodRecord, of: Record) -> object:
    """With `available` masks, a run leaves out a segmenter that none of its scans needs."""
    own = {key: value for key, value in method.parameters.items() if key != "segmenter"}
    if own.get("masks") != "automatic":
        return method.use, own
    segmenters = [each.parameters for each in of.segmenters if each.name in method.depends_on]
    extra = {key: v for key, v in of.parameters.items() if key.startswith("segmenter_data")}
    return method.use, own, segmenters, extra


def _matching_run(record: Record, given: PathLike | None) -> Run | None:
    def essence(of: Record) -> object:
        training = [(sample.content, sample.label) for sample in of.samples if not sample.test]
        shared = ("preprocess", "protocol.selector_data")
        steps = {key: v for key, v in of.parameters.items() if v and key.startswith(shared)}
        theirs = {method.name: _settings(method, of) for method in of.methods}
        methods = [theirs.get(method.name) for method in record.methods]
        return training, steps, methods, of.evaluation.threshold

    if given is not None:
        if essence(found := read_record(Path(given))) != essence(record):
            raise SonoselectError(
                f"--run {given} has other data, methods or threshold. Give a run of these."
            )
        return Run(Path(given), found)
    files = sorted(RUNS.glob(f"*/{RECORD}"), key=lambda file: -file.stat().st_mtime)
    for file in files:
        with contextlib.suppress(SonoselectError):
            if essence(found := read_record(file.parent)) == essence(record):
                return Run(file.parent, found)
    return None
