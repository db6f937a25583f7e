"""Cross-validation. Finished folds are kept, so the same run goes on where it stopped."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from sonoselect.base.errors import blame
from sonoselect.base.workers import MANY_SCANS, Jobs, alone, spread
from sonoselect.evaluation.folder import RunFolder
from sonoselect.evaluation.folds import record_fold
from sonoselect.evaluation.heatmaps import Pending, pending_heatmaps
from sonoselect.evaluation.learning_curve import smaller_fits
from sonoselect.evaluation.preparation import Setup
from sonoselect.evaluation.record import FoldRecord, Record, SmallerFit
from sonoselect.evaluation.splits import Split
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.pipeline import Pipeline
from sonoselect.registry.catalogue import Registry


def run_fold(setup: Setup, split: Split) -> Pending:
    """Fit on the training patients, and predict the test patients, whose labels stay unread."""
    with blame(split.title):
        pipeline = setup.pipeline.fit(setup.training_set(split))
    return predict_fold(setup, split, pipeline, smaller_fits(setup, split))


def predict_fold(
    setup: Setup, split: Split, pipeline: Pipeline, smaller: Sequence[SmallerFit] = ()
) -> Pending:
    with blame(split.title), threadpool_limits(1):
        outputs = pipeline.predict(test := Batch(setup.cohort.store, split.test))
        record = record_fold(setup, split, pipeline, test, outputs)
        record = record.model_copy(update={"smaller_fits": list(smaller)})
        return pending_heatmaps(setup, record, pipeline, test)


def run_folds(
    setup: Setup,
    splits: Sequence[Split],
    record: Record,
    folder: RunFolder,
    registry: Registry,
    jobs: Jobs,
) -> Record:
    # A network uses every core itself, and each process would hold its own TensorFlow.
    jobs = alone(jobs) if setup.trains_network else jobs
    setup = replace(
        setup, checkpoints=folder.work, progress=registry.progress if jobs == 1 else None
    )
    saved = [folder.saved_fold(split) for split in splits]
    waiting = [split for split, fold in zip(splits, saved, strict=True) if fold is None]
    is_long = len(setup.cohort.used) >= MANY_SCANS
    computed = spread(partial(run_fold, setup), waiting, jobs, is_long)
    folds: list[FoldRecord] = []
    for split, fold in zip(splits, saved, strict=True):
        registry.progress("folds", len(folds), len(splits))
        if fold is None:
            pending = next(computed)
            with blame(split.title), threadpool_limits(1):
                folder.save_fold(split, fold := pending.drawn(setup))
        folds.append(fold)
        registry.hook.sonoselect_fold_finished(record=record, fold=fold)
    registry.progress("folds", len(folds), len(splits))
    return record.model_copy(update={"folds": folds})
