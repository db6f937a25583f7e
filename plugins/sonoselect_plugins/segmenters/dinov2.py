"""The built-in segmenter: small decoders on the tokens of a frozen DINOv2."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from sonoselect import Context, Extractor, Scans, Segmentation, Segmenter
from sonoselect_plugins.extractors.pixel_seed import PixelSeed
from sonoselect_plugins.networks.dinov2 import PATCH
from sonoselect_plugins.segmenters.augmentation import LesionCrop, WholeFrame
from sonoselect_plugins.segmenters.inference import find, trace
from sonoselect_plugins.segmenters.tokens import CROP_SIZE, FRAME_SIZE, Tokens
from sonoselect_plugins.segmenters.training import (
    BATCH,
    Examples,
    finding_examples,
    tracing_examples,
    train_decoder,
)

MOST_EPOCHS = 20
SCANS_AT_ONCE = 16


class Dinov2Segmenter(Segmenter):
    """Finds the lesion in the whole frame, then traces it in a crop or in a reader's box."""

    name = "dinov2-decoder"

    size: int = Field(FRAME_SIZE, ge=3 * PATCH, le=518, multiple_of=PATCH)
    """The side of the whole frame for the network, in pixels."""
    crop_size: int = Field(CROP_SIZE, ge=3 * PATCH, le=518, multiple_of=PATCH)
    """The side of the crop around the lesion."""
    steps: int = Field(700, ge=10)
    """Training steps of each decoder, with 8 examples each; fewer for under 140 scans. Training
    draws on at most 4 scans for each step, so raise it for more than 2,800."""
    augment: bool = True
    """Also train on a copy of each scan with no calipers, in another frame and grey map."""
    weights: Path | None = None
    """A local copy of the pretrained model.safetensors, in place of the download."""

    def needs(self) -> Sequence[str | Extractor]:
        return [self._frame_tokens()]

    def is_slow(self) -> bool:
        return True

    def fit(self, scans: Scans, context: Context) -> Any:
        frames, crops = self._examples(scans)
        curves: dict[int, dict[str, float]] = {}

        def train(name: str, examples: Examples, draw: Any, stream: int) -> Any:
            def report(epoch: int, dice: float) -> None:
                curves.setdefault(epoch, {})[f"{name}_dice"] = dice

            rng = np.random.default_rng([context.seed, stream, len(scans)])
            steps = min(self.steps, math.ceil(MOST_EPOCHS * len(examples) / BATCH) + 50)
            return train_decoder(draw(examples, rng), steps, rng, report)

        with ThreadPoolExecutor(2) as threads:
            finder = threads.submit(train, "finder", frames, finding_examples, 0)
            tracer = threads.submit(train, "tracer", crops, tracing_examples, 1)
        model = {"finders": [finder.result()], "tracers": [tracer.result()]}
        for epoch in sorted(curves):
            context.report(epoch, **dict(sorted(curves[epoch].items())))
        return model

    def combine(self, models: Sequence[Any]) -> Any:
        return {key: [each for model in models for each in model[key]] for key in models[0]}

    def segment(self, model: Any, scans: Scans) -> Sequence[Segmentation]:
        results: list[Segmentation] = []
        for start in range(0, len(scans), SCANS_AT_ONCE):
            some = scans.take(np.arange(start, min(start + SCANS_AT_ONCE, len(scans))))
            frames = zip(some, some.tensor(self._frame_tokens()), strict=True)
            candidates = [find(model["finders"], scan, tokens) for scan, tokens in frames]
            crops = self._crop_tokens().of([each.picture for each in candidates])
            for candidate, tokens in zip(candidates, crops, strict=True):
                results.append(trace(model["tracers"], candidate, tokens))
        return results

    def _examples(self, scans: Scans) -> tuple[Examples, Examples]:
        scans = self._at_most(self.steps * BATCH // 2, scans)
        with_masks = scans.perturbed(WholeFrame())
        has_lesion = with_masks.tensor(self._frame_tokens().targets()).any(axis=(1, 2))
        lesions = scans.take(np.flatnonzero(has_lesion))
        frames, crops = [(scans, with_masks)], [lesions.perturbed(LesionCrop())]
        if self.augment:
            copies = scans.perturbed(WholeFrame(augmented=True))
            frames.append((copies, copies))
            crops.append(lesions.perturbed(LesionCrop(augmented=True)))
        examples = (
            Examples(frames, self._frame_tokens()),
            Examples([(view, view) for view in crops], self._crop_tokens()),
        )
        for each in examples:
            each.prefetch()
        return examples

    def _at_most(self, count: int, scans: Scans) -> Scans:
        """Chosen by content, so that all folds draw on much the same scans and share their work."""
        if len(scans) <= count:
            return scans
        return scans.take(np.argsort(scans.tensor(PixelSeed())[:, 0], kind="stable")[:count])

    def _frame_tokens(self) -> Tokens:
        return Tokens(size=self.size, weights=self.weights)

    def _crop_tokens(self) -> Tokens:
        return Tokens(size=self.crop_size, weights=self.weights)
