"""From a validated study to an unfitted pipeline and the cohort that it is to be fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoselect.base.arrays import Ints
from sonoselect.base.context import Context
from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import Scan
from sonoselect.cohort.assembly import Cohort, assemble
from sonoselect.cohort.imports import Joined, join, with_cells
from sonoselect.config.plan import Variant
from sonoselect.config.schema import Experiment
from sonoselect.config.study import Study
from sonoselect.evaluation.imported import require_same_folds, review
from sonoselect.evaluation.perturbations import GRADED, Degradation
from sonoselect.evaluation.requirements import require_data, runnable
from sonoselect.evaluation.splits import Split, cross_validation, refit
from sonoselect.features.store import FailedScans, Progress
from sonoselect.pipeline.batches import Batch, TrainingSet
from sonoselect.pipeline.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a fold needs, in a form that can go to a worker."""

    experiment: Experiment
    pipeline: Pipeline
    cohort: Cohort
    imports: Sequence[Joined] = ()
    checkpoints: Path | None = None
    progress: Progress | None = None

    @property
    def trains_network(self) -> bool:
        return any(each.component.is_slow() for each in self.pipeline.plan.everything())

    def splits(self) -> list[Split]:
        """The folds, and last the refit for any external test set."""
        experiment = self.experiment
        splits = cross_validation(self.cohort, experiment.protocol, experiment.seed)
        for table in self.imports:
            require_same_folds(table, splits)
        if len(self.cohort.external):
            splits.append(refit(self.cohort, experiment.seed))
        return splits

    def training_set(self, split: Split) -> TrainingSet:
        """The only way by which labels and masks reach `fit`: those of `split.train`."""
        cohort, rows = self.cohort, split.train
        context = Context(
            classes=cohort.task.classes,
            no_lesion=cohort.task.no_lesion,
            groups=cohort.groups[rows],
            strata=cohort.strata[rows],
            birads=tuple(cohort.samples[row].birads for row in rows),
            seed=split.seed,
            checkpoints=self.checkpoints and self.checkpoints / str(split.seed),
        )
        extra = cohort.for_segmenters
        extra = extra[~np.isin(cohort.groups[extra], cohort.groups[split.test])]
        mask_rows = np.concatenate([rows[cohort.has_reference[rows]], extra])
        return TrainingSet(
            Batch(cohort.store, rows),
            cohort.labels[rows],
            context,
            mask_rows,
            cohort.groups[mask_rows],
            self.progress,
        )

    def with_reference(self, variant: Variant, row: int) -> Scan:
        """For evaluation: a scan as a method saw it, with the reader's own mask."""
        masks = self.pipeline.mask_use(variant)
        if masks == "unread" and self.cohort.facts["area"][row]:
            masks = "attached"
        return Batch(self.cohort.store, np.array([row])).view(variant, masks).scan(row)

    def perturbations(self) -> list[tuple[Degradation, Ints]]:
        """Each way of perturbing test scans, and its rows, which are drawn without labels."""
        if not (count := self.experiment.evaluation.robustness):
            return []
        rng = np.random.default_rng(self.experiment.seed)
        parts = [rng.permutation(rows) for rows in (self.cohort.training, self.cohort.external)]
        third = np.concatenate([rows[: len(rows) // 3] for rows in parts])
        return [(Degradation(), third), *((each, parts[0][-count:]) for each in GRADED)]

    def extract(self) -> None:
        """Compute every feature that does not depend on the fold."""
        for perturbation, rows in [(None, self.cohort.used), *self.perturbations()]:
            if failures := self.pipeline.extract(Batch(self.cohort.store, rows, perturbation)):
                raise FailedScans.of(failures)


def cohort_of(study: Study) -> Cohort:
    if not study.data:
        raise SonoselectError(f"{study.file}: no data. Pass --data PATH, or add a [[data]] table.")
    return assemble(study)


def prepare(study: Study, cohort: Cohort | None = None, for_new_scans: bool = False) -> Setup:
    """Check the data, and that it has what each method needs.

    Unless the pipeline is `for_new_scans`, a segmenter that no scan of the study needs is left out.
    """
    if cohort is None and study.data and not study.plan.variants:
        raise SonoselectError(f"{study.file}: no classifier. Add a [classifiers.NAME] table.")
    cohort, experiment = cohort or cohort_of(study), study.experiment
    imports = [join(each, cohort.samples) for each in study.plan.importers() if each.file]
    cohort.findings.notes += [note for table in imports for note in review(table, cohort)]
    cohort.store.samples = with_cells(cohort.store.samples, imports)
    sizes = cohort.facts["pixel_size"][cohort.training]
    plan = runnable(study.plan, cohort, for_new_scans).for_pixel_sizes(
        np.where(sizes, sizes, np.nan)
    )
    pipeline = Pipeline(
        plan,
        cohort.task,
        cohort.shows_masks,
        experiment.protocol.inner_folds,
        experiment.evaluation.sensitivity,
    )
    require_data(pipeline, cohort, study.file)
    return Setup(experiment, pipeline, cohort, imports)
