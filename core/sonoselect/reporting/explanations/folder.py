"""A folder of explanation pages, with their index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sonoselect.features.store import Progress
from sonoselect.io.files import file_stems, write_whole
from sonoselect.pipeline.loops import LoopAnswer, loop_answer, loops_of
from sonoselect.pipeline.model import Predictions
from sonoselect.reporting.explanations import wording
from sonoselect.reporting.explanations.answers import ScanAnswer, scan_answers
from sonoselect.reporting.explanations.evidence import gather_evidence
from sonoselect.reporting.pages import render

INDEX = "index"
GENERATOR = b'<meta name="generator" content="sonoselect explanation">'
# Pages of release 0.1.0 name no generator.
EARLIER_SIGNS = (b"<h2>Every method's answer</h2>", b"<footer>Made by sonoselect")


@dataclass(frozen=True, eq=False)
class Page:
    file: str
    answer: ScanAnswer


@dataclass(frozen=True, eq=False)
class Loop:
    """A cine loop: its frames' pages, and the answer for all of them together."""

    frames: list[Page]
    whole: LoopAnswer

    @property
    def peak(self) -> Page:
        """The frame with the highest probability of the positive class."""
        return max(self.frames, key=lambda page: page.answer.own.probabilities[-1])

    @property
    def above_threshold(self) -> int:
        return sum(page.answer.own.is_above_threshold for page in self.frames)


def write_explanations(
    folder: Path, predictions: Predictions, skipped: Sequence[str], progress: Progress
) -> None:
    """The pages replace all that an earlier call left in the folder, and none of the user's files.

    `skipped` are messages about the scans that get no page.
    """
    _remove_our_pages(folder)
    answers = scan_answers(predictions)
    index, *files = _free_names(folder, [INDEX, *file_stems(each.sample for each in answers)])
    pages = [Page(file, answer) for file, answer in zip(files, answers, strict=True)]
    loops = [
        Loop([pages[frame] for frame in frames], whole)
        for frames in loops_of(predictions)
        if (whole := loop_answer(predictions, predictions.method, frames))
    ]
    loop_of = {page: loop for loop in loops for page in loop.frames}
    model = predictions.model
    own = model.fitted(predictions.method)
    shared = {
        "facts": model.facts,
        "task": model.pipeline.task,
        "method": predictions.method,
        "high_threshold": own.threshold,
        "is_calibrated": own.calibration is not None,
        "inner_auc": None if math.isnan(own.inner_auc) else own.inner_auc,
        "say": wording,
    }
    without_lesion = set()
    evidence = gather_evidence(predictions, answers)
    for done, (page, shown) in enumerate(zip(pages, evidence, strict=True), 1):
        if shown.found_no_lesion:
            without_lesion.add(page)
        text = render(
            "explanation",
            answer=page.answer,
            evidence=shown,
            cine=loop_of.get(page),
            index=index,
            **shared,
        )
        write_whole(folder / page.file, text)
        progress("explanations", done, len(pages))
    text = render(
        "explanation_index",
        pages=sorted(pages, key=_urgency),
        loops=loops,
        without_lesion=without_lesion,
        skipped=skipped,
        **shared,
    )
    write_whole(folder / index, text)


def _urgency(page: Page) -> float:
    """Scans with no answer come first, then the highest probability of the positive class."""
    own = page.answer.own
    return -own.probabilities[-1] if own.predicted else -math.inf


def _remove_our_pages(folder: Path) -> None:
    for file in filter(Path.is_file, list(folder.glob("*.html"))):
        content = file.read_bytes()
        if GENERATOR in content or all(sign in content for sign in EARLIER_SIGNS):
            file.unlink()


def _free_names(folder: Path, stems: Sequence[str]) -> list[str]:
    """File names that clash neither with each other nor with what the folder holds."""
    taken, names = {file.name.casefold() for file in folder.glob("*")}, []
    for stem in stems:
        while f"{stem}.html".casefold() in taken:
            stem += "_"
        taken.add(f"{stem}.html".casefold())
        names.append(f"{stem}.html")
    return names
