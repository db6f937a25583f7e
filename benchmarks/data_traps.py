"""Measure how well duplicates, burnt-in marks and the scan area are found on the public sets.

    python benchmarks/data_traps.py DATA_FOLDER [--generated 20000]

The folder holds `BUSBRA/`, `BrEaST/`, `BUS-UCLM/`, `Dataset_BUSI_with_GT/` and
`busi_comment_list.csv` (Pawłowska, Karwat and Żołek, doi 10.1016/j.dib.2023.109247). Times are CPU
time on one thread.
"""

import argparse
import csv
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from sonoselect.cohort.duplicates import SIGNATURE_BYTES, find_duplicates, signature
from sonoselect_plugins.loaders.synthetic import simulate
from sonoselect_plugins.preprocessors.mark_kinds import KINDS, sort_marks
from sonoselect_plugins.preprocessors.marks import find_marks
from sonoselect_plugins.preprocessors.screen import scan_area

Array = NDArray[Any]
Pairs = set[frozenset[str]]
T = TypeVar("T")

SETS = {
    "BUSI": "Dataset_BUSI_with_GT/*/*).png",
    "BUS-BRA": "BUSBRA/Images/*.png",
    "BrEaST": "BrEaST/*/case???.png",
}
BASELINE_SIDE = 64
BASELINE_THRESHOLDS = (0.3, 0.4, 0.5, 0.7)
LISTED_AS = {"calipers": "measurement", "text": "text", "colour": "doppler"}
SYNTHETIC_SCANS = 400
DUPLICATE_EVERY = 20


class Row(NamedTuple):
    names: list[str]
    annotation: str


def read_list(folder: Path) -> list[Row]:
    with (folder / "busi_comment_list.csv").open(encoding="utf-8-sig") as file:
        rows = csv.DictReader(file, delimiter=";")
        return [Row(row["Filename"][1:-1].split("&"), row["Annotation"]) for row in rows]


def read(path: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> Array:
    picture = cv2.imread(str(path), flags)
    if picture is None:
        raise SystemExit(f"{path}: cannot be read as a picture")
    return picture


def timed(function: Callable[[Array], T], argument: Array) -> tuple[T, float]:
    start = time.process_time()
    return function(argument), time.process_time() - start


def scores(found: set[T], listed: set[T]) -> str:
    right = len(found & listed)
    return (
        f"precision {right / max(len(found), 1):.3f} ({right}/{len(found)}), "
        f"recall {right / max(len(listed), 1):.3f} ({right}/{len(listed)})"
    )


def closure(names: list[str], pairs: Iterable[tuple[int, int]]) -> Pairs:
    edges = np.array(list(pairs), int).reshape(-1, 2).T
    graph = coo_array((np.ones(edges.shape[1]), edges), shape=(len(names), len(names)))
    groups = connected_components(graph)[1]
    members = ([names[k] for k in np.flatnonzero(groups == group)] for group in set(groups))
    return {frozenset(pair) for group in members for pair in combinations(group, 2)}


def high_passed(grey: Array) -> Array:
    small = cv2.resize(grey, (BASELINE_SIDE, BASELINE_SIDE), interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small.astype(np.float32), (0, 0), 3)
    return np.asarray((detail - detail.mean()).ravel() / (detail.std() * BASELINE_SIDE))


def groupings(name: str, paths: list[Path]) -> dict[str, Pairs]:
    """The pairs that share a group, by `find_duplicates` and by the baseline at each threshold."""
    names, scans = [path.stem for path in paths], [read(path) for path in paths]
    signatures, seconds = zip(*(timed(signature, scan) for scan in scans), strict=True)
    duplicates, search = timed(find_duplicates, np.stack(signatures))
    print(
        f"{name}: {len(paths)} scans, {1e3 * np.mean(seconds):.1f} ms each, search {search:.1f} s"
    )
    found = {"find_duplicates": closure(names, (pair[:2] for pair in duplicates))}
    thumbnails = np.stack([high_passed(scan) for scan in scans])
    correlations = np.triu(thumbnails @ thumbnails.T, 1)
    for limit in BASELINE_THRESHOLDS:
        found[f"correlation > {limit}"] = closure(names, np.argwhere(correlations > limit))
    return found


def report_duplicates(sets: dict[str, list[Path]], rows: list[Row]) -> None:
    listed = {frozenset(pair) for row in rows for pair in combinations(row.names, 2)}
    for method, found in groupings("BUSI", sets["BUSI"]).items():
        print(f"  {method:18} {scores(found, listed)}")
    for name in "BUS-BRA", "BrEaST":
        for method, found in groupings(name, sets[name]).items():
            patients = {tuple(sorted({scan.split("-")[0] for scan in pair})) for pair in found}
            merged = sorted(pair for pair in patients if len(pair) > 1)
            shown = merged if method == "find_duplicates" else ""
            print(f"  {method:18} pairs of patients merged: {len(merged)} {shown}")


def kinds_of(picture: Array) -> list[str]:
    return [kind for kind, found in sort_marks(picture, find_marks(picture)).items() if found.any()]


def in_colour(paths: Iterable[Path]) -> Iterator[tuple[str, Array]]:
    for path in paths:
        yield path.stem, cv2.cvtColor(read(path, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def report_marks(name: str, scans: Iterable[tuple[str, Array]]) -> dict[str, set[str]]:
    """Print how many scans have each kind of mark, and return their names."""
    marked: dict[str, set[str]] = {kind: set() for kind in KINDS}
    times = []
    for scan, picture in scans:
        kinds, seconds = timed(kinds_of, picture)
        times.append(seconds)
        for kind in kinds:
            marked[kind].add(scan)
    counts = "; ".join(f"{kind} {len(names)}" for kind, names in marked.items())
    print(f"{name}: {len(times)} scans, {1e3 * np.mean(times):.1f} ms each; {counts}")
    return marked


def report_listed_marks(marked: dict[str, set[str]], rows: list[Row]) -> None:
    # The list annotates a set of duplicates as a whole, so a row counts if any of its scans does.
    for kind, word in LISTED_AS.items():
        found = {k for k, row in enumerate(rows) if marked[kind].intersection(row.names)}
        listed = {k for k, row in enumerate(rows) if word in row.annotation}
        print(f"  {kind:18} {scores(found, listed)}")


def report_flagged_marks(folder: Path) -> None:
    """BUS-UCLM's table flags Doppler, and marks of any kind, a Doppler box included."""
    marked = report_marks("BUS-UCLM", in_colour(sorted(folder.glob("images/*.png"))))
    with (folder / "INFO.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, delimiter=";"))
    any_kind = set[str]().union(*(marked[kind] for kind in LISTED_AS))
    for flag, found in ("Marks", any_kind), ("Doppler", marked["colour"]):
        listed = {Path(row["Image"]).stem for row in rows if row[flag] == "Yes"}
        print(f"  {flag:18} {scores(found, listed)}")


def lesion(path: Path, shape: tuple[int, ...]) -> Array:
    masks = [*path.parent.glob(f"{path.stem}_*.png")] if path.parent.name != "Images" else []
    masks += path.parent.parent.glob(f"Masks/{path.name.replace('bus', 'mask')}")
    return np.asarray(sum((read(mask) > 127 for mask in masks), np.zeros(shape, int)) > 0)


def screenshot(scan: Array, margin: int) -> Array:
    screen = np.pad(scan, margin)
    screen[: margin // 2] = 70
    for y in range(20, len(screen), 24):
        cv2.putText(screen, "GAIN 54", (5, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255, 1)
    return screen


def report_areas(name: str, paths: list[Path], margin: int = 100) -> None:
    counts: Counter[str] = Counter()
    for path in paths:
        scan = read(path)
        mask = lesion(path, scan.shape)
        area, on_screen = scan_area(scan), scan_area(screenshot(scan, margin))
        inside = np.pad(np.ones(scan.shape, bool), margin)[on_screen]
        counts["cropped"] += scan[area].size < scan.size
        counts["lesion cut"] += int(mask[area].sum() < mask.sum())
        counts["on a screen: lesion cut"] += int(np.pad(mask, margin)[on_screen].sum() < mask.sum())
        overlap = inside.sum() / (scan.size + inside.size - inside.sum())
        counts["found with IoU over 0.9"] += int(overlap > 0.9)
    print(f"{name}: {len(paths)} scans;", "; ".join(f"{k} {n}" for k, n in counts.items()))


def report_generated(count: int) -> None:
    """Time the search among speckled scans, of which every twentieth is a recropped duplicate."""
    rng = np.random.default_rng(0)
    signatures = np.empty((count, SIGNATURE_BYTES), np.uint8)
    planted = {(k - 1, k) for k in range(1, count, DUPLICATE_EVERY)}
    scan = np.empty(0, np.uint8)
    for k in range(count):
        if (k - 1, k) in planted:
            scan = scan[rng.integers(30) :, rng.integers(30) :]
        else:
            noise = rng.standard_normal((160, 200), np.float32)
            echoes = 300 * cv2.GaussianBlur(noise, (0, 0), 5, sigmaY=2)
            scan = np.clip(110 + echoes + 60 * cv2.blur(noise, (3, 2)), 0, 255).astype(np.uint8)
        signatures[k] = signature(scan)
    duplicates, seconds = timed(find_duplicates, signatures)
    print(
        f"{count} generated scans: {seconds:.0f} s, {scores({c[:2] for c in duplicates}, planted)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="the folder that holds the public sets")
    parser.add_argument("--generated", type=int, default=20_000, help="scans in the speed test")
    arguments = parser.parse_args()
    sets = {name: sorted(arguments.folder.glob(pattern)) for name, pattern in SETS.items()}
    for name, paths in sets.items():
        if not paths:
            parser.error(f"no {name} scans match {arguments.folder / SETS[name]}")
    rows = read_list(arguments.folder)
    print("Duplicates")
    report_duplicates(sets, rows)
    report_generated(arguments.generated)
    print("\nMarks")
    for name, paths in sets.items():
        marked = report_marks(name, in_colour(paths))
        if name == "BUSI":
            report_listed_marks(marked, rows)
    report_flagged_marks(arguments.folder / "BUS-UCLM")
    rng = np.random.default_rng(0)
    report_marks(
        "Synthetic", ((str(k), simulate(k % 2 > 0, rng)[0]) for k in range(SYNTHETIC_SCANS))
    )
    print("\nScan area")
    for name, paths in sets.items():
        report_areas(name, paths)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main()
