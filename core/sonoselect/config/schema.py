"""The experiment file."""

import difflib
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from sonoselect.base.component import Options
from sonoselect.base.reading import Reading
from sonoselect.base.samples import LABELS
from sonoselect.config.criteria import Criterion, Exclusion, Limit, Word
from sonoselect.io.values import plain

FORMAT = 1
ORACLE, CHANCE_ORACLE, RADIOLOGISTS = "oracle", "chance-oracle", "radiologists"


def _plain(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,79}", unicodedata.normalize("NFC", name)):
        raise ValueError("a name takes up to 80 letters, digits, spaces, - and _")
    if name in (ORACLE, CHANCE_ORACLE, RADIOLOGISTS):
        raise ValueError(f'"{name}" is a row that evaluation adds. Choose another name')
    return name


Name = Annotated[str, AfterValidator(_plain)]


class Use(Options):
    """A component. Every other key of the table is one of its options."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None
    """The component's name, if it is not the table's."""


def _as_table(entry: Any) -> Any:
    table = {"use": entry} if isinstance(entry, str) else entry
    if isinstance(table, dict) and "use" not in table:
        raise ValueError('name the component, as in use = "NAME"')
    return table


Listed = Annotated[Use, BeforeValidator(_as_table)]
"""An entry of an ordered list: a name, or a table with `use`."""
Masks = Literal["automatic", "available", "reader"]


class MethodUse(Use):
    """A classifier or a selector. Every other key of the table is one of its options."""

    masks: Masks | None = None
    """Whose masks it reads. "automatic": the segmenter's, the default where there is one.
    "available": the reader's contour, or else the segmenter's, guided by any box. "reader": only
    the reader's, and a classifier skips the scans that have none."""
    segmenter: str | None = None
    """Which segmenter, if there are several; by default the first."""
    feature_steps: list[Listed] = []
    """Steps that select or transform a classifier's features, fitted in order inside each fold."""


class Preprocess(Options):
    """Every other key is the shorthand of a preprocessor, such as `remove_marks = true`."""

    model_config = ConfigDict(extra="allow")

    marks: Path | None = None
    """A folder of corrected masks of burnt-in marks, `<sample>.png`, in place of those found."""
    skip_marked_lesions: bool = False
    """Leave out scans with marks inside the lesion."""


class Data(Reading):
    """One data set. Every other key of the table is an option of its loader."""

    model_config = ConfigDict(extra="allow")

    path: Path | None = None
    """A folder or a manifest."""
    loader: str | None = None
    """The loader, where the layout does not tell."""
    source: str | None = None
    """What results call this data; by default the public set's name or the file's."""


class Patients(Options):
    """Which scans must stay on one side of every split."""

    one_per_scan: bool = False
    """States that each of your scans without a patient id is of a different patient."""
    separate_test: bool = False
    """States that no patient of the external test set is in the training data, where ids are
    missing or start again."""
    ids_per_site: bool = False
    """States that `site` is the hospital, and that one id at two sites is two patients."""
    group_copies: bool = True
    """Treat near duplicates (recropped, rescaled, annotated) as one patient, as exact ones are."""


class Protocol(Options):
    """How the data is split."""

    folds: Annotated[int, Field(ge=2, le=1000)] | str = Field(8, union_mode="left_to_right")
    """A number; "official" for the data's own folds; or "source", "scanner", "site" or any other
    column, for one fold with each of its values left out."""
    repeats: int = Field(1, ge=1, le=100)
    """How often to cross-validate, with new splits and seeds."""
    selector_data: Literal["holdout", "cross-fit"] = "holdout"
    """Halve each training set between classifiers and selectors, or give all of it to both."""
    inner_folds: int = Field(5, ge=2, le=100)
    """Folds within a training set, for cross-fitting, thresholds and sweeps."""
    test_column: str | None = None
    """A column of dates or numbers, which splits the data into earlier and later scans."""
    test_from: Limit | None = None
    """The first date, year or number of the later scans. They become the external test set."""

    @field_validator("folds")
    @classmethod
    def _not_misspelt(cls, folds: int | str) -> int | str:
        """Any other word is a column, which only the data can confirm."""
        if folds != "official" and difflib.get_close_matches(str(folds), ["official"], 1, 0.85):
            raise ValueError(f'"{folds}" is no kind of folds. Did you mean "official"?')
        return folds

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.test_column is None) != (self.test_from is None):
            raise ValueError("give both `test_column` and `test_from`, or neither")
        return self


class Evaluation(Options):
    """How predictions are scored."""

    threshold: float = Field(0.5, gt=0, lt=1)
    """The probability from which a scan counts as malignant, in two-class studies."""
    sensitivity: float = Field(0.95, gt=0, le=1)
    """The sensitivity for which a second threshold is fixed on training data."""
    resamples: int = Field(2000, ge=100, le=100_000)
    """How often patients are resampled for intervals."""
    pairs: list[tuple[str, str]] = []
    """Further pairs of methods whose difference gets an interval, such as [["a", "b"]]."""
    robustness: int = Field(0, ge=0)
    """Above 0, also predict with a third of the test masks perturbed, and perturb about this many
    test scans in each of eight graded ways."""
    dice_from_box: bool = False
    """Also measure each segmenter's Dice when it is given the box around the reader's contour."""
    subgroups: list[str] = []
    """Columns of the data by which results are broken down, such as ["Breast density"]."""
    characteristics: list[str] = []
    """Columns of the data for the table of patient characteristics, such as ["Age"]."""
    learning_curve: list[Annotated[float, Field(gt=0, lt=1)]] = Field([], max_length=20)
    """Shares of the training patients on which each fold is fitted again, such as [0.25, 0.5]."""


class Tracking(Options):
    """What goes to MLflow."""

    enabled: bool = True
    """Whether to log at all."""
    upload_scans: bool = False
    """Send pictures of scans to a remote tracking server too."""
    pseudonyms: bool = True
    """Send a remote tracking server keyed pseudonyms in place of patient ids and file names."""


class Compute(Options):
    """Where the work is done. It changes no result."""

    jobs: int | None = Field(None, ge=1, le=1024)
    """Worker processes; by default all cores, where the work is long enough to pay for them."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers see the same files."""


class Experiment(Options):
    """An experiment file's top level."""

    format: int = FORMAT
    """The version of this file format."""
    name: Name = "experiment"
    """Names the run folder and the MLflow experiment."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes the splits and all training."""
    classes: list[Word] = ["benign", "malignant"]
    """The classes to tell apart, in your own words. The last is the positive class. Scans of any
    other are left out and listed."""
    no_lesion: Word | None = None
    """The class whose scans show no lesion, and so have no mask; by default "normal"."""
    data: list[Data] = []
    """The data to cross-validate on."""
    test: list[Data] = []
    """The external test set, predicted by one refit on all of `data`."""
    segmenter_data: list[Data] = []
    """More scans with masks, for segmenters alone. They need no labels."""
    include: list[Criterion] = []
    """Inclusion criteria. A scan must meet all of them."""
    exclude: list[Exclusion] = []
    """Exclusion criteria. A scan that meets any of them is left out."""
    patients: Patients = Field(default_factory=Patients)
    preprocess: Preprocess = Field(default_factory=Preprocess)
    preprocessors: list[Listed] = []
    """Preprocessors, in order. They run after those that `[preprocess]` turns on."""
    protocol: Protocol = Field(default_factory=Protocol)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    tracking: Tracking = Field(default_factory=Tracking)
    compute: Compute = Field(default_factory=Compute)
    features: dict[Name, Use] = {}
    """Options of extractors, or variants of them under new names."""
    segmenters: dict[Name, Use] = {}
    """The segmenters, which give the methods their masks."""
    classifiers: dict[Name, MethodUse] = {}
    """The classifiers, by the names that results use."""
    selectors: dict[Name, MethodUse] = {}
    """The selectors, likewise."""
    sweep: dict[str, Any] = {}
    """Lists of values by dotted key. Each method's result is the point best on inner folds."""

    @field_validator("format")
    @classmethod
    def _known_format(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this release reads format {FORMAT}. Upgrade sonoselect")
        return version

    @field_validator("classes")
    @classmethod
    def _ordered(cls, classes: list[str]) -> list[str]:
        words = set(map(plain, classes))
        if len(words) < 2:
            raise ValueError('list two or more classes, as in ["benign", "malignant"]')
        if words <= set(LABELS):
            return [label for label in LABELS if label in words]
        if len(words) < len(classes):
            raise ValueError("a class is listed twice; letter case makes no difference")
        if not all(name and name.isprintable() and len(name) <= 80 for name in classes):
            raise ValueError("a class takes from 1 to 80 characters, on one line")
        return classes

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.no_lesion is not None and self.no_lesion not in self.classes:
            raise ValueError(f"no_lesion: choose one of `classes`: {', '.join(self.classes)}")
        if self.test and self.protocol.test_column:
            raise ValueError(
                "protocol.test_from: the later scans are the external test set, so there can be "
                "no other. Remove it, or the test data"
            )
        return self
