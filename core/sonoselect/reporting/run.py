"""A finished run, as Python callers and hooks get it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sonoselect.base.errors import SonoselectError, suggest
from sonoselect.config.study import load_study
from sonoselect.evaluation.folder import EXPERIMENT, read_record
from sonoselect.evaluation.pooling import pools
from sonoselect.evaluation.preparation import Setup, prepare
from sonoselect.evaluation.record import Record
from sonoselect.evaluation.scoring import summarise
from sonoselect.evaluation.summary import Summary
from sonoselect.pipeline.batches import Batch
from sonoselect.reporting.charts import Chart
from sonoselect.reporting.exports import Rows, metric_rows, prediction_rows
from sonoselect.reporting.figures import draw_figures
from sonoselect.reporting.pages import render
from sonoselect.reporting.tables import SPLITS, leaderboard, segmenter_grid

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A finished run: its folder, every fold's answers, and their `summary`.

    `links` are the addresses at which listeners, such as MLflow's, have just published it.
    """

    folder: Path
    record: Record
    links: dict[str, str] = field(default_factory=dict)
    _setup: Setup | None = field(default=None, kw_only=True)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.record)

    def predictions(self) -> "DataFrame":
        """The rows of `predictions.csv`."""
        return _frame(prediction_rows(self.record))

    def metrics(self) -> "DataFrame":
        """The rows of `table.csv`."""
        return _frame(metric_rows(self.summary))

    def features(self) -> "DataFrame":
        """A row for each sample, with the named features that its methods read.

        Those of automatic masks differ from fold to fold, and are left out. A run that was opened
        from its folder reads its data again.
        """
        import pandas

        setup = self._setup or prepare(load_study(self.folder / EXPERIMENT))
        samples = [setup.cohort.samples[row] for row in setup.cohort.used]
        names = {"sample": [s.name for s in samples], "label": [s.label for s in samples]}
        return pandas.DataFrame(
            names | setup.pipeline.features(Batch(setup.cohort.store, setup.cohort.used))
        )

    def figures(self, split: str | None = None) -> dict[str, Chart]:
        """The report's figures by name, for "cv" or "test"; by default the first that it has."""
        splits = pools(self.record)
        if (split := split or next(iter(splits))) not in splits:
            raise SonoselectError(f'this run has no split "{split}". {suggest(split, splits)}')
        return draw_figures(splits[split], self.summary.splits[split])

    def figure(self, name: str = "roc", split: str | None = None) -> Chart:
        """One of the `figures`. A notebook shows it, and its `plot()` is a Matplotlib figure."""
        if name not in (figures := self.figures(split)):
            raise SonoselectError(f'this run has no figure "{name}". {suggest(name, figures)}')
        return figures[name]

    def __repr__(self) -> str:
        methods = sum(not each.exploratory for each in self.record.methods)
        counts = f"{methods} method{'s' * (methods != 1)}, {len(self.record.samples)} scans"
        return f"<Run {self.record.name}: {counts}, in {self.folder}>"

    def _repr_html_(self) -> str:
        parts = [
            (SPLITS[name], split, [leaderboard(split), segmenter_grid(split)])
            for name, split in self.summary.splits.items()
        ]
        return render("notebook", run=self, parts=parts)


def _frame(table: Rows) -> "DataFrame":
    import pandas

    header, rows = table
    cells = [[math.nan if cell is None else cell for cell in row] for row in rows]
    return pandas.DataFrame(cells, columns=header)


def open_run(folder: Path | str) -> Run:
    """A finished run, from its folder."""
    return Run(Path(folder), read_record(Path(folder)))
