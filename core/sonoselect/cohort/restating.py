"""Whether a column says what the label says, in other words or in more or less detail."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from sonoselect.base.samples import Sample
from sonoselect.io.values import is_blank, is_number, plain

# The share of errors that knowing one column removes from guessing the other: Goodman and
# Kruskal's lambda. It is below 1 since a histology such as "phyllodes" occurs in both classes.
LAMBDA = 0.98
CHANCE = 0.001


def restates_label(samples: Sequence[Sample], patients: Sequence[int], key: str) -> bool:
    """A measurement never does, however well it separates the classes: that is a shortcut."""
    labels = [sample.label or "" for sample in samples]
    cells = [plain(sample.cell(key) or "") for sample in samples]
    values = {cell for cell in set(cells) if not is_blank(cell)}
    if len(values) > len(set(labels)) and all(map(is_number, values)):
        cells = ["a number" if cell in values else "" for cell in cells]
    # The label may be a grouping of finer words, of which the column is another grouping.
    words = [plain(s.table_row.get(s.label_column) or s.label or "") for s in samples]
    everyone = range(len(samples))
    filled = [row for row in everyone if not is_blank(cells[row])]
    return any(
        _determines({(patients[row], known[row], guessed[row]) for row in rows})
        for known, guessed in ((cells, labels), (words, cells))
        for rows in (everyone, filled)
    )


def _determines(cases: set[tuple[int, str, str]]) -> bool:
    """Whether each patient's first value fixes the second, beyond what chance would do."""
    overall = Counter(guessed for _, _, guessed in cases)
    if len(overall) < 2:
        return False
    by_value: dict[str, Counter[str]] = defaultdict(Counter)
    for _, known, guessed in cases:
        by_value[known][guessed] += 1
    errors = sum(each.total() - max(each.values()) for each in by_value.values())
    if errors > (1 - LAMBDA) * (len(cases) - max(overall.values())):
        return False
    shares = [count / len(cases) for count in overall.values()]
    uniform = (each.total() for each in by_value.values() if len(each) == 1)
    return math.prod(sum(share**size for share in shares) for size in uniform) < CHANCE
