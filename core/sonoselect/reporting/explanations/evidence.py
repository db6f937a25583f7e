"""What a page shows in support of an answer: the masks that were used, a map, and the reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sonoselect.base.errors import blame
from sonoselect.base.method import Classifier, FeatureClassifier, Heatmap
from sonoselect.base.samples import Scan
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.model import Predictions
from sonoselect.reporting.explanations.answers import ScanAnswer
from sonoselect.reporting.explanations.reasons import Explainer, Explanation
from sonoselect.reporting.pictures import PREDICTED, READER, thumbnail

SIDE = 560
SCANS_AT_ONCE = 32
MOST_EXPLAINED = 2
MOST_MASKS = 2


@dataclass(frozen=True, eq=False)
class MaskPicture:
    """A scan with the mask that these methods read. `segmenter` is None for a reader's mask."""

    address: str
    scan: Scan
    segmenter: str | None
    methods: list[str]


@dataclass(frozen=True, eq=False)
class Evidence:
    """`plain` is the scan alone, where no mask was used. `activation_map` is the name of a
    classifier and its picture."""

    masks: list[MaskPicture]
    plain: str | None
    activation_map: tuple[str, str] | None
    explanations: list[Explanation]

    @property
    def found_no_lesion(self) -> bool:
        """Whether a mask that was used is only the segmenter's best guess."""
        segmentations = (each.scan.segmentation for each in self.masks)
        return any(each is not None and not each.found for each in segmentations)


def gather_evidence(predictions: Predictions, answers: Sequence[ScanAnswer]) -> Iterator[Evidence]:
    """For each scan in turn, so that only a few scans' pixels are in memory."""
    methods = {name: predictions.model.fitted(name) for name in predictions.outputs}
    explainers = {
        name: Explainer(predictions, method)
        for name, method in methods.items()
        if isinstance(method.variant.component, FeatureClassifier)
    }
    for start in range(0, len(answers), SCANS_AT_ONCE):
        some = dict(enumerate(answers[start : start + SCANS_AT_ONCE], start))
        heatmaps = _heatmaps(predictions, some)
        for index, answer in some.items():
            with blame(f'explaining "{answer.sample.title}"'):
                explained = [explainers[e.name] for e in answer.believed if e.name in explainers]
                label = _explained_class(predictions, answer)
                masks = _masks(predictions, index, answer)
                shown = (answer.believed or [answer.own])[0]
                evidence = Evidence(
                    masks,
                    None if masks else _picture(predictions, shown.method, index),
                    _activation_map(predictions, index, answer, heatmaps),
                    [each.explain(index, label) for each in explained[:MOST_EXPLAINED]],
                )
            yield evidence


def _explained_class(predictions: Predictions, answer: ScanAnswer) -> int:
    """Of two classes the positive one; of more, the one that was predicted."""
    classes, predicted = predictions.classes, answer.own.predicted
    return classes.index(predicted) if predicted and len(classes) > 2 else len(classes) - 1


def _masks(predictions: Predictions, index: int, answer: ScanAnswer) -> list[MaskPicture]:
    pictures: dict[tuple[str | None, bool], MaskPicture] = {}
    for each in dict.fromkeys([*answer.believed, answer.own]) if answer.believed else ():
        variant = each.method.variant
        if not (variant.reads_masks() or predictions.model.pipeline.requires_mask(variant)):
            continue
        scan = predictions.scans(each.method)[index]
        if scan.mask is None:
            continue
        segmenter = variant.segmenter if scan.segmentation else None
        if (key := (segmenter, scan.given_box is not None)) not in pictures:
            colour = PREDICTED if segmenter else READER
            address = thumbnail(scan.image, scan.mask, side=SIDE, mask_colour=colour)
            pictures[key] = MaskPicture(address, scan, segmenter, [])
        pictures[key].methods.append(each.name)
    return list(pictures.values())[:MOST_MASKS]


def _heatmaps(
    predictions: Predictions, answers: dict[int, ScanAnswer]
) -> dict[tuple[str, int], Heatmap]:
    """By classifier and scan, the maps of the classifiers that were believed.

    A selector's map is never among them: it shows what chose a classifier, not signs of disease.
    """
    scans_of: dict[str, list[int]] = {}
    for index, answer in answers.items():
        for each in answer.believed:
            scans_of.setdefault(each.name, []).append(index)
    heatmaps: dict[tuple[str, int], Heatmap] = {}
    for name, indices in scans_of.items():
        method = predictions.model.fitted(name)
        classifier = method.variant.component
        assert isinstance(classifier, Classifier)
        with blame(method.variant.title):
            found = classifier.attention(method.model, predictions.scans(method).take(indices))
            if found is not None:
                heatmaps |= {(name, i): each for i, each in zip(indices, found, strict=True)}
    return heatmaps


def _activation_map(
    predictions: Predictions,
    index: int,
    answer: ScanAnswer,
    heatmaps: dict[tuple[str, int], Heatmap],
) -> tuple[str, str] | None:
    for each in answer.believed:
        heatmap = heatmaps.get((each.name, index))
        if heatmap is not None and np.ptp(heatmap.values) > 0:  # A flat map points nowhere.
            return each.name, _picture(predictions, each.method, index, heatmap)
    return None


def _picture(
    predictions: Predictions, method: FittedMethod, index: int, heatmap: Heatmap | None = None
) -> str:
    return thumbnail(predictions.scans(method)[index].image, heatmap=heatmap, side=SIDE)
