"""What a run leaves behind, as stored in its folder. Everything shown is derived from this."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from sonoselect.base.arrays import Floats, Ints, Mask
from sonoselect.base.samples import LeftOut
from sonoselect.config.schema import Evaluation, Tracking

FORMAT = 1

_AsList = PlainSerializer(np.ndarray.tolist)
StoredFloats = Annotated[Floats, PlainValidator(partial(np.asarray, dtype=float)), _AsList]
StoredInts = Annotated[Ints, PlainValidator(partial(np.asarray, dtype=np.intp)), _AsList]
StoredMask = Annotated[Mask, PlainValidator(partial(np.asarray, dtype=bool)), _AsList]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class SampleRecord(Stored):
    """`content` is a digest of the picture and outline. `test` marks outside data."""

    name: str
    source: str
    label: str
    group: str
    lesion: str | None
    birads: str | None
    scanner: str | None
    content: str
    test: bool


class MethodRecord(Stored):
    """`exploratory` marks a single point of a sweep."""

    name: str
    kind: str
    use: str
    parameters: dict[str, Any]
    exploratory: bool = False


class HeatRecord(Stored):
    """A heatmap from 0 to 255 over `box`, and whether its peak, or the box's centre, is in the
    lesion."""

    values: StoredInts
    box: tuple[int, int, int, int]
    peak_in_lesion: bool | None
    centre_in_lesion: bool | None


class Answer(Stored):
    """One method's results on one fold's test rows.

    `threshold` and `inner_auc` come from training data alone. `point` is the sweep's choice.
    `heatmaps` are keyed by sample, and `spoiled` holds probabilities for changed test scans.
    """

    probabilities: StoredFloats
    threshold: float
    inner_auc: float
    candidates: tuple[str, ...] = ()
    choice: StoredInts | None = None
    refer: StoredMask | None = None
    birads: list[str] | None = None
    point: str | None = None
    curves: dict[str, list[tuple[int, float]]] = {}
    coefficients: dict[str, float] | None = None
    heatmaps: dict[int, HeatRecord] = {}
    spoiled: dict[str, StoredFloats] = {}


class FoldRecord(Stored):
    """Rows index the record's samples. `selector` is the selector set, if training was halved."""

    split: Literal["cv", "test"]
    repeat: int
    fold: str
    train: StoredInts
    selector: StoredInts
    test: StoredInts
    answers: dict[str, Answer]


class Record(Stored):
    """`id` is this run's own; `fingerprint` is the same wherever experiment, data and code are."""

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
