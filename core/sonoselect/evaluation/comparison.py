"""Finished runs side by side, paired scan by scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonoselect.base.errors import SonoselectError, some
from sonoselect.cohort.patients import Link, chained, connect, sets_by
from sonoselect.evaluation.folder import read_record
from sonoselect.evaluation.pooling import Pool, pools
from sonoselect.evaluation.resampling import Draws, Resamples, together
from sonoselect.evaluation.summary import Estimate


@dataclass(frozen=True)
class Compared:
    """One method of one run. `difference` is its AUC less that of `reference` in the first run."""

    split: str
    run: str
    method: str
    auc: Estimate
    accuracy: Estimate
    reference: str = ""
    difference: Estimate | None = None


def compare(*folders: Path | str) -> list[Compared]:
    """Set each method against its namesake in the first run, or else against the method that was
    best there on training data. Runs on different scans or labels are refused."""
    if len(folders) < 2:
        raise SonoselectError("give two or more run folders to compare.")
    runs = [(str(folder), pools(read_record(Path(folder)))) for folder in folders]
    shared = [split for split in runs[0][1] if all(split in splits for _, splits in runs)]
    return [row for split in shared for row in _split(split, [(n, s[split]) for n, s in runs])]


def _split(split: str, runs: Sequence[tuple[str, Pool]]) -> list[Compared]:
    first = runs[0][1]
    for name, pool in runs[1:]:
        _require_same_data(runs[0], (name, pool))
    orders, links = [], list[Link]()
    for _, pool in runs:
        orders.append(order := np.empty_like(pool.rows))
        order[_by_content(first)] = _by_content(pool)
        links += chained(sets_by(pool.groups[order].tolist()))
    # Scans that any run took for one patient are resampled as one.
    groups = np.unique(connect(len(first.rows), links), return_inverse=True)[1]
    draws = Resamples(groups, first.record.evaluation.resamples, split)
    everyone = first.labels >= 0
    aucs: list[dict[str, Draws]] = []
    rows, gaps = [], []
    for (name, pool), order in zip(runs, orders, strict=True):
        methods = [method.name for method in pool.record.methods if not method.exploratory]
        aucs.append({})
        for method in methods:
            column = pool.columns[method]
            auc = aucs[-1][method] = draws.auc(column.scores[:, order], first.positive, everyone)
            right = draws.ratio((column.predicted == pool.labels)[:, order], everyone)
            reference = ""
            if len(aucs) > 1:
                reference = method if method in aucs[0] else _best(first, list(aucs[0]))
                gaps.append(auc - aucs[0][reference])
            rows.append((split, name, method, auc.share(), right.share(), reference))
    estimates = iter(together(gaps))
    return [Compared(*row, next(estimates) if row[-1] else None) for row in rows]


def _best(pool: Pool, methods: Sequence[str]) -> str:
    inner = [[fold.answers[name].inner_auc for name in methods] for fold in pool.folds]
    return methods[int(np.nan_to_num(inner).mean(axis=0).argmax())]


def _by_content(pool: Pool) -> list[int]:
    keys = [(sample.content, sample.label) for sample in pool.samples]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _require_same_data(*runs: tuple[str, Pool]) -> None:
    ours, theirs = ([pool.samples[i] for i in _by_content(pool)] for _, pool in runs)
    keys = [[(sample.content, sample.label) for sample in side] for side in (ours, theirs)]
    if keys[0] != keys[1]:
        odd = set(keys[0]) ^ set(keys[1])
        names = sorted({s.name for s in (*ours, *theirs) if (s.content, s.label) in odd})
        raise SonoselectError(
            f"{runs[0][0]} and {runs[1][0]} ran on different data ({len(ours)} and {len(theirs)} "
            f"scans; picture, outline or label differ for {some(names) or 'repeated scans'}), so "
            "they cannot be paired. Run both on the same data."
        )
