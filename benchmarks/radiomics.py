"""The `radiomics` extractor beside other libraries: its speed, and whether the values agree.

    pip install nyxus z-rad
    python benchmarks/radiomics.py FOLDER

FOLDER holds BUS-BRA as BUSBRA. Times are CPU time on one thread, from the files to a table of
features. sonoselect starts from an empty cache, and fills it. Imports are not timed.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from harness import afresh, busbra, manifest
from threadpoolctl import threadpool_limits

import sonoselect
from sonoselect import Array, Sample, Scan
from sonoselect_plugins.extractors.radiomics import Radiomics

EVERY, SLOW_EVERY, BINS = 5, 15, 32
NYXUS_FEATURES = [
    *(f"*ALL_{name}*" for name in ("INTENSITY", "IH", "GLCM", "GLRLM", "GLSZM", "GLDZM", "NGTDM")),
    *("*ALL_NGLDM*", "*BASIC_MORPHOLOGY*"),
]


def read(sample: Sample) -> Scan:
    image, mask = (cv2.imread(str(f), cv2.IMREAD_GRAYSCALE) for f in (sample.image, *sample.masks))
    return Scan(np.asarray(image, np.uint8), np.asarray(mask, bool))


def discretised(image: Array, mask: Array) -> Array:
    low, high = float(image[mask].min()), float(image[mask].max())
    return np.clip(np.floor(BINS * (image - low) / (high - low)) + 1, 1, BINS)


@cache
def nyxus_engine() -> Any:
    from nyxus import Nyxus

    return Nyxus(NYXUS_FEATURES, ibsi=True, coarse_gray_depth=BINS, n_feature_calc_threads=1)


def with_nyxus(scan: Scan) -> object:
    """One call on the discretised box. Intensity statistics would really take a second."""
    image, mask = scan.image[scan.box()], scan.lesion[scan.box()]
    levels = discretised(image, mask)
    return nyxus_engine().featurize(levels.astype(np.uint32), mask.astype(np.uint32))


def with_zrad(scan: Scan) -> dict[str, float]:
    """All families but morphology, which Z-Rad has in 3-D only."""
    from zrad.radiomics import glcm, gldzm, glrlm, glszm, intensity, ngldm, ngtdm

    image, mask = (np.pad(a[scan.box()], 1)[..., None] for a in (scan.image, scan.lesion))
    levels = np.where(mask, discretised(image, mask), np.nan)
    features = intensity.IntensityStatisticsFeatures().calculate_features(
        np.where(mask, image, np.nan)
    )
    for family in (
        intensity.IntensityHistogramFeatures(),
        *(glcm.GLCM("2D", "AVER"), glrlm.GLRLM("2D", "AVER")),
        *(glszm.GLSZM("2D"), ngtdm.NGTDM("2D"), ngldm.NGLDM("2D")),
    ):
        features |= family.calculate_features(levels)
    return dict(features | gldzm.GLDZM("2D").calculate_features(levels, mask.astype(int)))


def with_sonoselect(samples: Sequence[Sample]) -> object:
    with afresh():
        return sonoselect.extract_features(manifest(samples), use="radiomics", jobs=1)


def milliseconds(work: Callable[[Sequence[Sample]], object], samples: Sequence[Sample]) -> float:
    work(samples[:2])
    start = time.process_time()
    work(samples)
    return (time.process_time() - start) / len(samples) * 1e3


def compare_values(samples: Sequence[Sample]) -> None:
    errors: dict[str, float] = {}
    for scan in map(read, samples):
        ours = Radiomics(bins=BINS).extract(scan)
        for name, theirs in with_zrad(scan).items():
            error = abs(ours[name] - theirs) / max(abs(theirs), 1e-12)
            errors[name] = max(errors.get(name, 0), error)
    differing = {name: f"{error:.1e}" for name, error in errors.items() if not error < 1e-6}
    print(f"{len(errors) - len(differing)} of {len(errors)} features agree with Z-Rad to 1e-6")
    print(f"on {len(samples)} lesions. The others' largest relative differences: {differing}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    samples = busbra(parser.parse_args().folder.absolute())[::EVERY]
    few = samples[::SLOW_EVERY]
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        ours = milliseconds(with_sonoselect, samples)
        print(f"sonoselect {ours:6.1f} ms a lesion, of {len(samples)}")
        for name, work, some in (("Nyxus", with_nyxus, samples), ("Z-Rad", with_zrad, few)):
            theirs = milliseconds(lambda part, work=work: [work(read(s)) for s in part], some)
            print(f"{name:<10} {theirs:6.1f} ms a lesion, of {len(some)}: {theirs / ours:.1f}x")
        compare_values(few)


if __name__ == "__main__":
    main()
