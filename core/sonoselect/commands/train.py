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
from sonoselect.base.samples import LeftOut
from sonoselect.base.workers import Jobs
from sonoselect.commands.run import RUNS
from sonoselect.config.methods import Plan
from sonoselect.config.study import PathLike, Source, load_study
from sonoselect.evaluation.folder import RECORD, RunFolder, read_record
from sonoselect.evaluation.folds import Bench
from sonoselect.evaluation.preparation import extract, prepare, shortcuts, start_record
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.scoring import summarise
from sonoselect.evaluation.splits import Split, refit
from sonoselect.io.files import refuse_to_overwrite
from sonoselect.pipeline.archive import Contents, Facts, write_model
from sonoselect.pipeline.model import Model, witnessed
from sonoselect.pipeline.pipeline import Panel
from sonoselect.pipeline.reference import Distributions, Familiarity
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.card import model_card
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
    data: Sequence[PathLike] | PathLike = (),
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
    _narrowed(study.plan, method)
    if (out := Path(out)).is_dir():
        raise SonoselectError(f"--out {out} is a folder. Give a file, such as {out / 'model.zip'}.")
    refuse_to_overwrite(out, overwrite, study.inputs())
    if register and not study.experiment.tracking.enabled:
        raise SonoselectError("--register needs MLflow. Set tracking.enabled=true.")
    bench = prepare(study)
    bench = replace(bench, plan=_narrowed(bench.plan, method))
    record = start_record(study, bench)
    results = _matching_run(record, run)
    extract(bench)
    record = record.model_copy(update={"notes": [*record.notes, *shortcuts(bench, study.registry)]})

    work = RunFolder(out.with_name(f".{out.name}.training"), record.fingerprint)
    split = refit(bench.cohort, study.experiment.seed)
    with work.claimed():
        panel, _ = replace(bench, checkpoints=work.work).reporting(study.registry.hook).fit(split)
        panel = _winners(bench.plan, panel)
        facts = _facts(bench, split, panel, method or _best(panel), record)
        card = model_card(record, panel, facts.method, summarise(results) if results else None)
        write_model(out, contents := Contents(facts, panel, card), study.registry)
    work.tidy()
    with contextlib.suppress(OSError):
        work.path.rmdir()

    model, uri = Model(contents), None
    try:
        if study.experiment.tracking.enabled:
            uri = log_model(model, out, record, register)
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


def _winners(plan: Plan, panel: Panel) -> Panel:
    """The panel less the points of a sweep that nothing uses."""
    kept = {v.name: panel.members[v.name] for v in plan.only(panel.points.values()).variants}
    return replace(panel, members=kept)


def _best(panel: Panel) -> str:
    """The selector, or else the classifier, with the highest AUC on training data."""
    members = {method: panel.members[point] for method, point in panel.points.items()}
    return max(
        members,
        key=lambda n: (bool(members[n].variant.candidates), np.nan_to_num(members[n].inner_auc)),
    )


def _facts(bench: Bench, split: Split, panel: Panel, method: str, record: Record) -> Facts:
    training, distributions = bench.training(split), {}
    witnesses: dict[str, list[str]] = {}
    for name, member in panel.members.items():
        if isinstance(classifier := member.variant.component, FeatureClassifier):
            features = training.scans(member.variant).features(*classifier.needs())
            distributions[name] = Distributions.of(features, training.labels, len(panel.classes))
            seen = {feature for each in witnesses.values() for feature in each}
            if unseen := [each for each in member.variant.named if each not in seen]:
                witnesses[name] = unseen
    return Facts(
        name=record.name,
        classes=panel.classes,
        method=method,
        threshold=record.evaluation.threshold,
        reads_masks=bench.cohort.shows_masks,
        versions=record.versions,
        witnesses=witnesses,
        familiarity=Familiarity.of(witnessed(panel, witnesses, training.scans), training.context),
        distributions=distributions,
    )


def _matching_run(record: Record, given: PathLike | None) -> Record | None:
    def essence(of: Record) -> object:
        training = [(sample.content, sample.label) for sample in of.samples if not sample.test]
        steps = {k: v for k, v in of.parameters.items() if k.startswith(("prep", "protocol.sel"))}
        methods = [method for method in record.methods if method in of.methods]
        return training, steps, methods, of.evaluation.threshold

    if given is not None:
        if essence(found := read_record(Path(given))) != essence(record):
            raise SonoselectError(
                f"--run {given} has other data, methods or threshold. Give a run of these."
            )
        return found
    files = sorted(RUNS.glob(f"{record.name}-*/{RECORD}"), key=lambda file: -file.stat().st_mtime)
    for file in files:
        with contextlib.suppress(SonoselectError):
            if essence(found := read_record(file.parent)) == essence(record):
                return found
    return None
