"""The loop over folds. Finished folds are kept, so the same run goes on where it stopped."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pluggy

from sonoselect.base.workers import Jobs, alone, spread
from sonoselect.evaluation.folder import RunFolder
from sonoselect.evaluation.folds import Answered, Bench, run_fold
from sonoselect.evaluation.heatmaps import with_heatmaps
from sonoselect.evaluation.record import FoldRecord, Record
from sonoselect.evaluation.splits import Split


def run_folds(
    bench: Bench,
    splits: Sequence[Split],
    record: Record,
    folder: RunFolder,
    hook: pluggy.HookRelay,
    jobs: Jobs,
) -> Record:
    bench = replace(bench, checkpoints=folder.work)
    if slow := any(variant.component.is_slow() for variant in bench.plan.variants):
        # A network uses every core itself, and each process would hold its own TensorFlow.
        jobs = alone(jobs)
    if jobs == 1:
        bench = bench.reporting(hook)

    saved = [folder.saved_fold(split) for split in splits]
    waiting = [split for split, fold in zip(splits, saved, strict=True) if fold is None]
    computed = spread(partial(_explained if slow else run_fold, bench), waiting, jobs)
    folds: list[FoldRecord] = []
    for split, fold in zip(splits, saved, strict=True):
        hook.sonoselect_progress(task="folds", done=len(folds), total=len(splits))
        if fold is None:
            # Drawn here, or every worker would load a frozen network for a few scans.
            folder.save_fold(split, fold := with_heatmaps(bench, split, next(computed)))
        folds.append(fold)
        hook.sonoselect_fold_finished(record=record, fold=fold)
    next(computed, None)  # Lets the workers' pool close in order.
    hook.sonoselect_progress(task="folds", done=len(folds), total=len(splits))
    return record.model_copy(update={"folds": folds})


def _explained(bench: Bench, split: Split) -> Answered:
    """A trained network draws its maps where it was trained."""
    return Answered(with_heatmaps(bench, split, run_fold(bench, split)), {})
