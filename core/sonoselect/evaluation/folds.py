"""One fold: fit on its training rows, then answer for its test rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pluggy
from threadpoolctl import threadpool_limits

from sonoselect.base.arrays import Floats, Ints
from sonoselect.base.context import Context
from sonoselect.base.errors import blame
from sonoselect.base.method import Classifier, Method
from sonoselect.cohort.assembly import Cohort
from sonoselect.config.methods import Plan, Variant
from sonoselect.config.schema import Experiment
from sonoselect.evaluation.perturbations import GRADED, Spoil
from sonoselect.evaluation.record import Answer, FoldRecord
from sonoselect.evaluation.splits import Split
from sonoselect.features.extraction import View
from sonoselect.features.scans import Scans
from sonoselect.io.reading import Reader
from sonoselect.pipeline.fitting import Fitted, Training, fit_all
from sonoselect.pipeline.outputs import Output
from sonoselect.pipeline.pipeline import Member, Panel, convene

DISPUTES_PER_FOLD = 3


@dataclass(frozen=True, eq=False)
class Bench:
    """All that a fold needs, in a form that can go to a worker."""

    experiment: Experiment
    plan: Plan
    cohort: Cohort
    checkpoints: Path | None = None
    on_epoch: Callable[[str, int], None] | None = None

    def reporting(self, hook: pluggy.HookRelay) -> "Bench":
        """This bench, for the main process: it tells of each epoch."""

        def on_epoch(method: str, epoch: int) -> None:
            hook.sonoselect_progress(task=f"{method}: epoch", done=epoch, total=0)

        return replace(self, on_epoch=on_epoch)

    def reader(self, variant: Variant) -> Reader:
        return Reader(variant.preprocess.for_pixels(), self.cohort.shows_masks)

    def scans(self, rows: Ints, variant: Variant, spoil: Spoil | None = None) -> Scans:
        view = View(self.reader(variant), (spoil,) if spoil else ())
        return Scans(self.cohort.store, view, rows, variant.extractor)

    def positions(self) -> Ints:
        """Each used row's place among the record's samples."""
        position = np.empty(len(self.cohort.samples), np.intp)
        position[self.cohort.used] = np.arange(len(self.cohort.used))
        return position

    def spoilings(self) -> list[tuple[Spoil, Ints]]:
        """Each way of spoiling test scans, and its rows, which are drawn without labels."""
        if not (count := self.experiment.evaluation.robustness):
            return []
        rng = np.random.default_rng(self.experiment.seed)
        parts = [rng.permutation(rows) for rows in (self.cohort.training, self.cohort.outside)]
        third = np.concatenate([rows[: len(rows) // 3] for rows in parts])
        graded = parts[0][-count:]
        return [(Spoil(), third), *((spoil, graded) for spoil in GRADED)]

    def training(self, split: Split) -> Training:
        cohort, rows = self.cohort, split.train
        context = Context(
            classes=cohort.classes,
            groups=cohort.groups[rows],
            strata=cohort.strata[rows],
            birads=tuple(cohort.samples[row].birads for row in rows),
            seed=split.seed,
            checkpoints=self.checkpoints and self.checkpoints / str(split.seed),
        )
        inner_folds = self.experiment.protocol.inner_folds
        scans = partial(self.scans, rows)
        return Training(scans, cohort.labels[rows], context, inner_folds, self.on_epoch)

    def fit(self, split: Split) -> tuple[Panel, dict[str, Fitted]]:
        import sklearn  # noqa: F401  The limit below holds only for libraries loaded before it.

        training = self.training(split)
        # Sums split over threads round differently, so results would depend on --jobs.
        with blame(split.title), threadpool_limits(1):
            fitted = fit_all(self.plan, training)
        return convene(self.plan, fitted, training, self.experiment.evaluation.sensitivity), fitted


@dataclass(frozen=True, eq=False)
class Answered:
    """A fold's record; and for each variant that draws heatmaps, its model and the rows to draw."""

    record: FoldRecord
    to_explain: Mapping[str, tuple[Any, Ints]]


def run_fold(bench: Bench, split: Split) -> Answered:
    panel, fitted = bench.fit(split)
    with blame(split.title), threadpool_limits(1):
        outputs = panel.answer(partial(bench.scans, split.test))
        spoiled = _spoiled(bench, split, panel, outputs)
        answers = {
            name: _answer(bench, split, member, fitted[name], outputs, spoiled[name])
            for name, member in panel.members.items()
        }
    for method, point in panel.points.items():
        if point != method:
            answers[method] = answers[point].model_copy(update={"point": point})

    halved = any(variant.halved and variant.candidates for variant in bench.plan.variants)
    position = bench.positions()
    record = FoldRecord(
        split=split.split,
        repeat=split.repeat,
        fold=split.fold,
        train=position[split.train],
        selector=position[split.train[bench.training(split).halves()[1] if halved else []]],
        test=position[split.test],
        answers=answers,
    )
    to_explain = {
        name: (member.model, _shown(split, member.variant, outputs))
        for name, member in panel.members.items()
        if split.repeat == 1 and type(member.variant.component).attention is not Method.attention
    }
    return Answered(record, to_explain)


def _spoiled(
    bench: Bench, split: Split, panel: Panel, outputs: Mapping[str, Output]
) -> dict[str, dict[str, Floats]]:
    """By method and fault, the test rows' probabilities; NaN for rows that were not tried."""
    results: dict[str, dict[str, Floats]] = {name: {} for name in outputs}
    for spoil, rows in bench.spoilings() if split.repeat == 1 else ():
        tried = np.isin(split.test, rows)
        changed = {}
        if tried.any():
            changed = panel.answer(partial(bench.scans, split.test[tried], spoil=spoil))
        for name, output in outputs.items():
            values = output.probabilities * (np.nan if spoil.fault else 1)
            if changed:
                values[tried] = changed[name].probabilities
            results[name][spoil.title] = values
    return results


def _answer(
    bench: Bench,
    split: Split,
    member: Member,
    fitted: Fitted,
    outputs: Mapping[str, Output],
    spoiled: dict[str, Floats],
) -> Answer:
    variant, method = member.variant, member.variant.component
    output, birads, coefficients = outputs[variant.name], None, None
    if isinstance(method, Classifier):
        with blame(f'{method.kind} "{variant.name}"'):
            scans = bench.scans(split.test, variant)
            birads = method.predict_birads(member.model, scans)
            if (weights := method.coefficients(member.model)) is not None:
                names = scans.take([0]).features(*method.needs()).names
                coefficients = {n: float(w) for n, w in zip(names, weights, strict=True) if w}
    return Answer(
        probabilities=output.probabilities,
        threshold=member.threshold,
        inner_auc=member.inner_auc,
        candidates=variant.candidates,
        choice=output.choice,
        refer=output.refer,
        birads=None if birads is None else list(birads),
        curves=fitted.curves,
        coefficients=coefficients,
        spoiled=spoiled,
    )


def _shown(split: Split, variant: Variant, outputs: Mapping[str, Output]) -> Ints:
    """A classifier explains every test scan, and a selector those most in dispute."""
    if not variant.candidates:
        return split.test
    gap = np.ptp([outputs[name].probabilities[:, -1] for name in variant.candidates], axis=0)
    return split.test[np.argsort(-gap, kind="stable")[:DISPUTES_PER_FOLD]]
