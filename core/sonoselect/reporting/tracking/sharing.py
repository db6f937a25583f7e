"""What may leave this machine.

A server never gets anything that was derived from the run's own record. It gets what is derived
from a second record, built here field by field, so a field that is not named here is not sent.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from sonoselect.base.samples import LeftOut
from sonoselect.config.schema import CHANCE_ORACLE, ORACLE, RADIOLOGISTS
from sonoselect.evaluation.provenance import DATA_TABLES
from sonoselect.evaluation.record import (
    Answer,
    FoldRecord,
    MethodRecord,
    Record,
    SampleRecord,
    SegmenterAnswer,
)
from sonoselect.reporting.tracking.parameters import method_of, swept
from sonoselect.reporting.tracking.pseudonyms import Pseudonyms

DATA_OPTIONS = tuple(f"{key}." for key in DATA_TABLES)
# A value that so many patients share, such as a scanner's name, is the name of none of them.
FEWEST_PATIENTS = 5
# Options such as "cross-fit" and "sklearn.svm.SVC". No path or file name has these forms.
WORD = re.compile(r"(?!.*\d{4})[a-z][a-z0-9_-]*|[A-Z]|([a-z_]\w*\.){2,}[A-Z][A-Za-z]+")
NUMBER = re.compile(r"-?\d{1,3}|-?\d+\.\d+|[\d.]+e[-+]\d+")
NUMBERS_OF_ANSWERS = (
    *("probabilities", "choice", "weights", "refer", "escalation", "threshold", "inner_auc"),
    *("birads", "curves", "heatmaps", "perturbed"),
)
NUMBERS_OF_SEGMENTERS = ("dice", "dice_from_box", "confidence", "found", "contours", "curves")
WITHHELD = "Notes on the data can name scans, so they are only in the run folder's own report."
SHORTCUT = "Shortcut: this data gives the label away. The run folder's own report says how."


class Sharing:
    """Turns the parts of one run into what a server may see."""

    def __init__(self, record: Record) -> None:
        self.pseudonyms = Pseudonyms()
        samples, components = record.samples, (*record.methods, *record.segmenters)
        self._sources = set(record.stated_sources)
        self._hidden_sources = {sample.source for sample in samples} - self._sources
        self.identifiers = {
            part
            for name in (*(s.name for s in samples), *(s.group for s in samples))
            for part in (name, name.rpartition("/")[2])
        } | {each.sample for each in record.left_out}
        self._private = {each.casefold() for each in self.identifiers | self._hidden_sources}
        self._own_words = {*record.classes, ORACLE, CHANCE_ORACLE, RADIOLOGISTS}
        self._own_words |= {name for m in components for name in (method_of(m.name), m.use)}
        cells = {(cell, s.group) for s in samples for cell in (s.scanner, *s.columns.values())}
        self._groups = [sample.group for sample in samples]
        self._patients = Counter(cell for cell, _ in cells)

    def record(self, record: Record) -> Record:
        shortcuts = record.shortcuts  # They name sources and features, and never a scan.
        if shortcuts and self._hidden_sources:
            shortcuts = [SHORTCUT]
        pairs = [tuple(map(self.method, pair)) for pair in record.evaluation.pairs]
        left_out = [
            LeftOut(self.pseudonyms("scan", e.sample), "see the run folder", self.source(e.source))
            for e in record.left_out
        ]
        return Record(
            id=record.id,
            fingerprint=record.fingerprint,
            name=record.name,
            date=record.date,
            classes=record.classes,
            no_lesion=record.no_lesion,
            parameters=self._run_parameters(record.parameters),
            evaluation=record.evaluation.model_copy(update={"pairs": pairs}),
            tracking=record.tracking,
            data_digest=record.data_digest,
            versions=record.versions,
            notes=[WITHHELD, *shortcuts] if record.notes else [],
            shortcuts=shortcuts,
            left_out=left_out,
            methods=list(map(self._component, record.methods)),
            segmenters=list(map(self._component, record.segmenters)),
            samples=list(map(self._sample, record.samples)),
            folds=list(map(self.fold, record.folds)),
        )

    def fold(self, fold: FoldRecord) -> FoldRecord:
        patients = len({self._groups[row] for row in fold.test})
        is_plain = re.fullmatch(r"\d{1,2}", fold.fold) or self._is_common(fold.fold, patients)
        return FoldRecord(
            split=fold.split,
            repeat=fold.repeat,
            fold=fold.fold if is_plain else self.source(fold.fold),
            train=fold.train,
            selector=fold.selector,
            test=fold.test,
            answers={self.method(name): self._answer(a) for name, a in fold.answers.items()},
            segmenters={
                self.method(name): SegmenterAnswer(**_fields(answer, NUMBERS_OF_SEGMENTERS))
                for name, answer in fold.segmenters.items()
            },
        )

    def source(self, name: str) -> str:
        return name if not name or name in self._sources else self.pseudonyms("data", name)

    def method(self, name: str) -> str:
        """A point of a sweep has its values in its name, and they may be files."""
        words = [w for value in swept(name).values() for w in re.findall(r"[^\[\], ]+", value)]
        if all(NUMBER.fullmatch(word) or self._is_plain(word) for word in words):
            return name
        values = (f"{key}={self.pseudonyms('value', text)}" for key, text in swept(name).items())
        return f"{method_of(name)}[{', '.join(values)}]"

    def _is_plain(self, text: str) -> bool:
        is_word = bool(WORD.fullmatch(text)) and text.casefold() not in self._private
        return is_word or text in self._own_words

    def _value(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(self._value, value))
        if isinstance(value, Mapping):
            return {self._key(key): self._value(item) for key, item in value.items()}
        if isinstance(value, str):
            return value if not value or self._is_plain(value) else self.pseudonyms("value", value)
        is_id = not NUMBER.fullmatch(str(value)) and str(value) in self.identifiers
        return self.pseudonyms("value", str(value)) if is_id else value

    def _key(self, key: str) -> str:
        parts = str(key).split(".")
        return ".".join(part if NUMBER.fullmatch(part) else self._value(part) for part in parts)

    def _run_parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        shared: dict[str, Any] = {}
        for key, value in parameters.items():
            if key == "data":
                shared[key] = sorted(map(self.source, value))
            elif not key.startswith(DATA_OPTIONS):
                shared[self._key(key)] = self._value(value)
            elif key.endswith(".source"):
                shared[key] = self.source(value)
            elif key.endswith(".loader") or is_plain_option(value):
                shared[key] = value
            else:  # Options of the data may list the very patients to leave out.
                shared[key] = self.pseudonyms("value", str(value))
        return shared

    def _component(self, method: MethodRecord) -> MethodRecord:
        return MethodRecord(
            name=self.method(method.name),
            kind=method.kind,
            use=method.use,
            parameters=self._value(method.parameters),
            exploratory=method.exploratory,
            depends_on=tuple(map(self.method, method.depends_on)),
        )

    def _is_common(self, value: str, patients: int) -> bool:
        return patients >= FEWEST_PATIENTS and value.casefold() not in self._private

    def _category(self, cell: str) -> str:
        is_plain = NUMBER.fullmatch(cell) or self._is_common(cell, self._patients[cell])
        return cell if is_plain or not cell else self.pseudonyms("value", cell)

    def _sample(self, sample: SampleRecord) -> SampleRecord:
        return SampleRecord(
            name=self.pseudonyms("scan", sample.name),
            source=self.source(sample.source),
            label=sample.label,
            group=self.pseudonyms("patient", sample.group),
            lesion=sample.lesion and self.pseudonyms("lesion", sample.lesion),
            birads=sample.birads,
            scanner=sample.scanner and self._category(sample.scanner),
            content=sample.content,
            test=sample.test,
            columns={column: self._category(cell) for column, cell in sample.columns.items()},
            marks=sample.marks,
        )

    def _answer(self, answer: Answer) -> Answer:
        weights = answer.coefficients and {self._key(k): w for k, w in answer.coefficients.items()}
        return Answer(
            **_fields(answer, NUMBERS_OF_ANSWERS),
            candidates=tuple(map(self.method, answer.candidates)),
            point=answer.point and self.method(answer.point),
            coefficients=weights,
        )


def is_plain_option(value: Any) -> bool:
    """Whether a loader's option is empty, a switch or a small number."""
    is_number = isinstance(value, int | float) and bool(NUMBER.fullmatch(str(value)))
    return not value or isinstance(value, bool) or is_number


def sharing_for(record: Record, is_local: bool) -> Sharing | None:
    """None where names may go as they are."""
    return Sharing(record) if record.tracking.pseudonyms and not is_local else None


def _fields(source: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}
