"""Shape and GLCM beside the libraries that a researcher would use, and how all extractors scale.

    python benchmarks/extractors.py FOLDER

FOLDER is BUS-BRA, or holds it as BUSBRA. Times are CPU seconds a lesion on one thread, with the
scans already decoded and handed over in batches, as the engine does. Nyxus takes part if it is
installed.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from mahotas.features import texture
from plain_script import quantised, skimage_glcm, skimage_shape, statistics
from threadpoolctl import threadpool_limits

from sonoselect import Array, Extractor, Scan
from sonoselect.registry.catalogue import Registry
from sonoselect_plugins.extractors.glcm import Glcm
from sonoselect_plugins.extractors.shape import Shape

EVERY, ROUNDS, CHUNK = 5, 3, 32
LEVELS, DISTANCES = (4, 16), (1, 5)
SIDES = (8, 64, 256, 1024, 2048)
Work = Callable[[Sequence[Scan]], object]


def measure(data_folder: Path) -> list[tuple[str, float, float]]:
    """(path, the baseline's seconds, ours) for a lesion, against the fastest baseline."""
    rows = []
    for path, seconds in compare(read_scans(Path(data_folder))).items():
        ours = seconds.pop("sonoselect")
        rows.append((path, min(seconds.values()), ours))
    return rows


def compare(scans: Sequence[Scan]) -> dict[str, dict[str, float]]:
    shape = {"sonoselect": Shape().extract_batch, "scikit-image": each(skimage_shape)}
    glcm: dict[str, Work] = {"sonoselect": Glcm().extract_batch}
    glcm |= {"scikit-image": each(skimage_glcm), "mahotas": each(mahotas_glcm)}
    np.testing.assert_allclose(
        np.array([*Glcm().extract(scans[0]).values()]), skimage_glcm(scans[0])
    )
    np.testing.assert_allclose(mahotas_glcm(scans[0]), skimage_glcm(scans[0]))
    if importlib.util.find_spec("nyxus"):
        glcm["Nyxus"] = each(nyxus_glcm())
    return {"shape, per lesion": race(shape, scans), "GLCM, per lesion": race(glcm, scans)}


def scaling() -> dict[str, list[float]]:
    """Seconds for a lobed lesion in a frame of each of `SIDES`, by built-in extractor."""
    extractors = {
        kind.name: kind().extract_batch
        for offer in Registry().offers
        if issubclass(kind := offer.component, Extractor)
        and kind.__module__.startswith("sonoselect_plugins.")
        and not kind.uses_all_cores
        and not any(field.is_required() for field in kind.model_fields.values())
        and kind.name != "columns"  # It reads no pixels.
    }
    times = [race(extractors, [lobed(side)] * max(256 // side, 1)) for side in SIDES]
    return {name: [row[name] for row in times] for name in extractors}


def race(works: Mapping[str, Work], scans: Sequence[Scan]) -> dict[str, float]:
    """Each one's best round. They take turns, so that a busy spell slows all alike."""
    spent = {name: np.zeros(ROUNDS) for name in works}
    with one_thread():
        for work in works.values():
            work([lobed(32)])
        for turn in range(ROUNDS):
            for first in range(0, len(scans), CHUNK):
                for name, work in works.items():
                    start = time.process_time()
                    work(scans[first : first + CHUNK])
                    spent[name][turn] += time.process_time() - start
    return {name: float(rounds.min()) / len(scans) for name, rounds in spent.items()}


def each(function: Callable[[Scan], object]) -> Work:
    return lambda scans: [function(scan) for scan in scans]


@contextmanager
def one_thread() -> Iterator[None]:
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)


def read_scans(folder: Path) -> list[Scan]:
    root = folder / "BUSBRA" if (folder / "BUSBRA").is_dir() else folder
    images = sorted(root.glob("Images/bus_*.png"))[::EVERY]
    if not images:
        raise SystemExit(f"{folder} does not hold BUS-BRA. Give the folder with Images and Masks.")
    read = partial(cv2.imread, flags=cv2.IMREAD_GRAYSCALE)
    masks = [root / "Masks" / image.name.replace("bus_", "mask_") for image in images]
    return [
        Scan(np.asarray(read(str(image)), np.uint8), np.asarray(read(str(mask)), bool))
        for image, mask in zip(images, masks, strict=True)
    ]


def lobed(side: int) -> Scan:
    y, x = np.indices((side, side)) / side - 0.5
    mask = np.hypot(1.3 * y, x) < 0.4 + 0.05 * np.cos(7 * np.arctan2(y, x))
    return Scan(np.random.default_rng(0).integers(0, 256, mask.shape, np.uint8), mask, 0.1)


def mahotas_glcm(scan: Scan) -> Array:
    results = []
    for levels, image in quantised(scan):
        counts = []
        for distance in DISTANCES:
            for direction in (0, 3, 2, 1):
                matrix = np.zeros((levels + 1, levels + 1), np.int32)
                texture.cooccurence(image, direction, matrix, symmetric=False, distance=distance)
                counts.append(matrix.T if direction else matrix)
        results.append(statistics(np.array(counts)[:, 1:, 1:]))
    return np.concatenate(results)


def nyxus_glcm() -> Callable[[Scan], object]:
    """Nyxus's nearest seven statistics, at the same levels, distances and angles."""
    names = ("CONTRAST", "CORRELATION", "ASM", "VARIANCE", "JMAX", "ACOR", "HOM1")
    engines = []
    for levels in LEVELS:
        for distance in DISTANCES:
            nyxus = importlib.import_module("nyxus")
            engine = nyxus.Nyxus([f"GLCM_{name}" for name in names], n_feature_calc_threads=1)
            engine.set_metaparam(f"glcm/greydepth={levels}")
            engine.set_metaparam(f"glcm/offset={distance}")
            engines.append(engine)

    def work(scan: Scan) -> object:
        box = scan.box()
        image, mask = scan.image[box].astype(np.uint32), scan.lesion[box].astype(np.uint32)
        return [engine.featurize(image, mask) for engine in engines]

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    scans = read_scans(parser.parse_args().folder)
    print(f"{len(scans)} lesions of BUS-BRA")
    for path, seconds in compare(scans).items():
        ours = seconds.pop("sonoselect")
        print(f"{path}: {ours * 1e3:.3f} ms")
        for name, theirs in sorted(seconds.items(), key=lambda item: item[1]):
            print(f"  {name:<14}{theirs * 1e3:7.3f} ms  {theirs / ours:5.1f}x")
    print("\nms a lesion (ns a pixel), by the side of its frame")
    print(" " * 12 + "".join(f"{side:>17}" for side in SIDES))
    for name, times in scaling().items():
        cells = [f"{t * 1e3:.2f} ({t * 1e9 / s**2:.0f})" for t, s in zip(times, SIDES, strict=True)]
        print(f"{name:<12}" + "".join(f"{cell:>17}" for cell in cells))


if __name__ == "__main__":
    main()
