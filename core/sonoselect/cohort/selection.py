"""Inclusion and exclusion criteria. Each scan that is left out is listed once, with its reason."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from sonoselect.base.arrays import Floats
from sonoselect.base.errors import SonoselectError, blame, some
from sonoselect.base.samples import LeftOut, Problem, Sample
from sonoselect.cohort.columns import is_birads, lookup, no_column
from sonoselect.cohort.loading import Findings
from sonoselect.config.criteria import Criterion
from sonoselect.config.schema import Experiment
from sonoselect.io.dates import Scale
from sonoselect.io.tables import column_key
from sonoselect.io.values import is_blank, parse_birads, plain, refuse_error

MISSPELT = 0.9
Item = Sample | Problem


def select(experiment: Experiment, samples: Sequence[Sample], findings: Findings) -> list[int]:
    """The rows that meet the criteria on columns, which need no file to be opened.

    A faulty row that the criteria leave out is no longer a problem.
    """
    faulty = [problem for problem in findings.problems if problem.sample]
    items: list[Item] = [*samples, *faulty]
    reasons: dict[int, str] = {}
    for key, criterion, wanted in _criteria(experiment):
        default = f"{'not included' if wanted else 'excluded'} by {criterion.column}"
        try:
            with blame(key):
                meets = _meeting(criterion, items, set(reasons), findings)
        except SonoselectError as error:
            findings.problems.append(Problem("", str(error)))
            continue
        failing = [index for index in meets if meets[index] != wanted]
        reasons |= dict.fromkeys(failing, criterion.reason or default)
    for index, problem in enumerate(faulty, len(samples)):
        no_mask = _reason(experiment, "no mask") if problem.missing == "mask" else None
        if problem.missing and (reason := no_mask or _reason(experiment, "unreadable")):
            reasons.setdefault(index, reason)

    for index, reason in sorted(reasons.items()):
        if isinstance(item := items[index], Problem):
            findings.problems.remove(item)
        name = item.sample if isinstance(item, Problem) else item.name
        findings.left_out.append(LeftOut(name, reason, item.source))
    return [row for row in range(len(samples)) if row not in reasons]


def excluded_files(
    experiment: Experiment,
    unreadable: Sequence[int],
    lesions: Sequence[int],
    facts: Mapping[str, Floats],
) -> dict[int, str]:
    """The reasons to leave out rows for what their files hold. `lesions` should have a mask."""
    reasons = {}
    if reason := _reason(experiment, "no mask"):
        bare = [row for row in lesions if not (facts["area"][row] or facts["box"][row])]
        reasons = dict.fromkeys(set(bare) - set(unreadable), reason)
    if reason := _reason(experiment, "unreadable"):
        reasons |= dict.fromkeys(unreadable, reason)
    return reasons


def _reason(experiment: Experiment, when: str) -> str | None:
    return next((each.reason or when for each in experiment.exclude if each.when == when), None)


def _criteria(experiment: Experiment) -> Iterator[tuple[str, Criterion, bool]]:
    """Each criterion on a column, its key, and whether a scan must meet it."""
    for key, criteria in (("include", experiment.include), ("exclude", experiment.exclude)):
        for index, criterion in enumerate(criteria):
            if criterion.column:
                yield f"{key}.{index}", criterion, key == "include"


def _meeting(
    criterion: Criterion, items: Sequence[Item], gone: set[int], findings: Findings
) -> dict[int, bool]:
    """Whether each remaining item meets a criterion, if its data set has the column."""
    header = criterion.column or ""
    cells = [lookup(item, column_key(header)) for item in items]
    sources = {item.source for item, cell in zip(items, cells, strict=True) if cell is not None}
    if items and not sources:
        raise SonoselectError(no_column(header, [s for s in items if isinstance(s, Sample)]))
    if others := sorted({item.source for item in items if isinstance(item, Sample)} - sources):
        findings.notes.append(f'The criterion on "{header}" skips {some(others)}: no such column.')
    texts = [cell or "" for cell in cells]
    test = _value_test(criterion, texts) if criterion.values else _range_test(criterion, texts)
    meets = {}
    for index, item in enumerate(items):
        is_unknown = isinstance(item, Problem) and cells[index] is None
        if index not in gone and item.source in sources and not is_unknown:
            with blame(item.place if isinstance(item, Problem) else item.origin):
                refuse_error(texts[index], header)
                meets[index] = test(texts[index])
            if criterion.values and isinstance(item, Sample) and column_key(header) == "label":
                meets[index] |= test(item.label or "")  # By its class, as well as by its word.
    return meets


def _value_test(criterion: Criterion, cells: Sequence[str]) -> Callable[[str], bool]:
    def spellings(text: str) -> list[str]:
        """A cell, and the wider values that it is a case of: 4a is a 4, and NA is a blank."""
        with suppress(SonoselectError):
            if is_birads(criterion.column or "") and (category := parse_birads(text)):
                return [category, category[0]]
        return [plain(text), ""] if is_blank(text) and plain(text) != "none" else [plain(text)]

    wanted = {spellings(value)[0] for value in criterion.values}
    present = {spelling for cell in set(cells) for spelling in spellings(cell)}
    for value in sorted(wanted - present):
        words = [each for each in present - wanted if not any(map(str.isdigit, each))]
        if close := difflib.get_close_matches(value, words, 1, MISSPELT):
            raise SonoselectError(f'no scan has the value "{value}". Did you mean "{close[0]}"?')
    return lambda text: not wanted.isdisjoint(spellings(text))


def _range_test(criterion: Criterion, cells: Sequence[str]) -> Callable[[str], bool]:
    """A blank is in no range."""
    scale, low, high = Scale(cells), criterion.min, criterion.max
    return lambda text: (
        not is_blank(text)
        and (low is None or scale.minus(text, low) >= 0)
        and (high is None or scale.minus(text, high) <= 0)
    )
