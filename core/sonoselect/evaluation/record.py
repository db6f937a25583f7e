"""What a run leaves behind, as stored in its folder. Everything shown is derived from this."""

from typing import Any, Literal

from sonoselect.base.samples import LeftOut
from sonoselect.base.task import Task
from sonoselect.config.schema import Evaluation, Tracking
from sonoselect.pipeline.outputs import Output, Stored, StoredFloats, StoredInts, StoredMask

FORMAT = 2


class SampleRecord(Stored):
    """`content` is a digest of the image and mask. `test` marks the external test set.

    `columns` are the cells that results are broken down by. `marks` are the kinds of burnt-in mark
    that were found, or None if that is unknown.
    """

    name: str
    source: str
    label: str
    group: str
    lesion: str | None
    birads: str | None
    scanner: str | None
    content: str
    test: bool
    columns: dict[str, str] = {}
    marks: tuple[str, ...] | None = None


class MethodRecord(Stored):
    """`exploratory` marks one point of a sweep. `depends_on` are its classifiers and segmenter."""

    name: str
    kind: str
    use: str
    parameters: dict[str, Any]
    exploratory: bool = False
    depends_on: tuple[str, ...] = ()


class ComponentRecord(Stored):
    """What a component that ran says of itself: its docstring's summary, and the paper to cite."""

    kind: str
    name: str
    summary: str
    citation: str = ""


class HeatRecord(Stored):
    """A heatmap from 0 to 255 over `box`, and whether its peak, or the box's centre, is in the
    lesion."""

    values: StoredInts
    box: tuple[int, int, int, int]
    peak_in_lesion: bool | None
    centre_in_lesion: bool | None


class SegmenterAnswer(Stored):
    """One segmenter's results on one fold's test rows.

    `dice` is against the reader's contour, and NaN without one. `dice_from_box` is the same when
    the segmenter is given that contour's box. `contours` are the masks as polygons, each a flat
    list of x and y in the pixels of the preprocessed scan.
    """

    dice: StoredFloats
    dice_from_box: StoredFloats | None = None
    confidence: StoredFloats
    found: StoredMask
    contours: list[list[int]]
    curves: dict[str, list[tuple[int, float]]] = {}


class Answer(Output):
    """One method's results on one fold's test rows. A row that it cannot answer is NaN.

    `threshold` and `inner_auc` come from training data alone. `point` is the sweep's choice.
    `heatmaps` are keyed by sample, and `perturbed` holds probabilities for changed test scans.
    `features` are those that the feature steps left to a classifier that has no `coefficients`.
    """

    threshold: float
    inner_auc: float
    candidates: tuple[str, ...] = ()
    birads: list[str] | None = None
    point: str | None = None
    curves: dict[str, list[tuple[int, float]]] = {}
    coefficients: dict[str, float] | None = None
    coefficient_unit: str | None = None
    features: tuple[str, ...] | None = None
    heatmaps: dict[int, HeatRecord] = {}
    perturbed: dict[str, StoredFloats] = {}


class FinalModel(Stored):
    """A linear classifier, fitted on all training data. `point` is the sweep's choice."""

    coefficients: dict[str, float]
    unit: str | None = None
    point: str | None = None


class SmallerFit(Stored):
    """By method, the test rows' probability of the positive class after training on `train`."""

    share: float
    train: StoredInts
    scores: dict[str, StoredFloats]


class FoldRecord(Stored):
    """Rows index the record's samples. `selector` is the selector set, if training was halved."""

    split: Literal["cv", "test"]
    repeat: int
    fold: str
    train: StoredInts
    selector: StoredInts
    test: StoredInts
    answers: dict[str, Answer]
    segmenters: dict[str, SegmenterAnswer] = {}
    smaller_fits: list[SmallerFit] = []


class Record(Stored):
    """All that a run found, from which its report is derived.

    `id` is this run's own; `fingerprint` is the same wherever experiment, data and code are.
    `credits` are the citations of public sets, by source.
    `shortcuts` are those of the `notes` that tell of a shortcut to the label. `stated_sources` are
    the sources whose names were not taken from a file's.
    """

    format: int = FORMAT
    id: str
    fingerprint: str
    name: str
    classes: tuple[str, ...]
    parameters: dict[str, Any]
    evaluation: Evaluation
    tracking: Tracking
    data_digest: str
    versions: dict[str, str]
    notes: list[str]
    left_out: list[LeftOut]
    methods: list[MethodRecord]
    samples: list[SampleRecord]
    folds: list[FoldRecord] = []
    no_lesion: str | None = None
    components: list[ComponentRecord] = []
    credits: dict[str, str] = {}
    final_models: dict[str, FinalModel] = {}
    shortcuts: list[str] = []
    segmenters: list[MethodRecord] = []
    date: str = ""
    stated_sources: list[str] = []

    @property
    def task(self) -> Task:
        return Task(self.classes, self.no_lesion)
