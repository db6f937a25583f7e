"""The text at the top of a method's page in MLflow, in Markdown."""

import re
from collections.abc import Iterator, Sequence

from sonoselect.evaluation.comparison import Compared
from sonoselect.evaluation.record import MethodRecord
from sonoselect.evaluation.summary import Summary
from sonoselect.reporting.tables import SPLITS
from sonoselect.reporting.tracking.contents import SEGMENTER, headline
from sonoselect.reporting.tracking.store import LONGEST_VALUE


def describe(
    summary: Summary, method: MethodRecord, pairs: Sequence[Compared], changed: str, links: str
) -> str:
    """`changed` is what differs from the method's previous run. `links` is Markdown."""
    paragraphs = [links, *(f"**{inert(warning)}**" for warning in summary.shortcuts)]
    if changed:
        paragraphs.append(f"Changed since the previous run of this method: {inert(changed)}")
    paragraphs += _results(summary, method, pairs)
    while len(text := "\n\n".join(paragraphs)) > LONGEST_VALUE:
        paragraphs.pop()
    return text


def inert(text: str) -> str:
    """Text that neither Markdown nor HTML reads as markup."""
    return re.sub(r"[<>&\[\]*_`|\\~#\n]", lambda found: f"&#{ord(found[0])};", text)


def _results(summary: Summary, method: MethodRecord, pairs: Sequence[Compared]) -> Iterator[str]:
    key, title = ("dice", "Dice") if method.kind == SEGMENTER else ("auc", "AUC")
    for name, split in summary.splits.items():
        if estimate := headline(split, method).get(key):
            sources = ", ".join(row.source for row in summary.cohort if row.split == name)
            yield f"**{SPLITS[name]} on {inert(sources)}: {title} {estimate.text()}.**"
        if rows := [_row(pair) for pair in pairs if pair.split == name]:
            header = "| Against | Paired difference in AUC | This method is |"
            yield "\n".join([header, "|---|---|---|", *rows])
        if split.verdict and method.kind != SEGMENTER:
            yield "The report's verdict: " + inert(" ".join([*split.verdict, *split.remarks]))
    if pairs:
        yield (
            "Brackets hold 95% confidence intervals. Those in a table are simultaneous over all "
            "pairs of methods, so they are wider than those of the report's planned comparisons."
        )


def _row(pair: Compared) -> str:
    assert pair.difference is not None
    return f"| {inert(pair.reference)} | {pair.difference.text(sign='+')} | {pair.outcome} |"
