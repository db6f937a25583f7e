"""A pipeline that stops after its extractors, for whoever wants features and no model."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sonoselect.base.extractor import Extractor
from sonoselect.base.method import Method
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.reading import Reading
from sonoselect.base.samples import Sample, Scan
from sonoselect.base.scans import Scans
from sonoselect.base.task import Task
from sonoselect.config.plan import Plan, Variant, settle
from sonoselect.features.store import FeatureStore
from sonoselect.pipeline.batches import Batch
from sonoselect.pipeline.pipeline import Pipeline


class _Measuring(Method):
    kind = name = "features"

    features: list[str]

    def needs(self) -> Sequence[str | Extractor]:
        return self.features


def measuring(
    extractors: Mapping[str, Extractor],
    preprocessors: Iterable[Preprocessor] = (),
    shows_masks: bool = True,
) -> Pipeline:
    """With no training scans, a preprocessor that waits for them is left out."""
    component, settled = _Measuring(features=list(extractors)), settle(preprocessors, np.zeros(0))
    variant = Variant("features", "features", component, extractors, settled)
    return Pipeline(Plan((variant,)), Task(()), shows_masks)


def make_scans(
    scans: Iterable[Scan | Sample],
    extractors: Mapping[str, Extractor] | None = None,
    preprocessors: Iterable[Preprocessor] = (),
) -> Scans:
    """`Scans` for a plugin's own test. `extractors` are those that the plugin reads by name."""
    samples = [each if isinstance(each, Sample) else _as_sample(each) for each in scans]
    pipeline = measuring(extractors or {}, preprocessors)
    batch = Batch(FeatureStore(samples, jobs=1, use_cache=False), np.arange(len(samples)))
    return pipeline.scans(pipeline.plan.variants[0], batch)


def _as_sample(scan: Scan) -> Sample:
    drawn = scan.given_box if scan.mask is None else scan.mask
    return Sample(
        name=scan.id,
        image=scan.image,
        masks=() if drawn is None else (drawn,),
        pixel_size_mm=scan.pixel_size_mm,
        extras=scan.extras,
        columns=scan.columns,
        reading=Reading(masks_as_drawn=scan.mask is not None),
    )
