"""Print the tables of docs/segmentation.md: Dice and AUC with few or no readers' masks.

    python benchmarks/automatic.py DATA [auto] [best] [mixed] [busi] [--out runs/automatic]

DATA holds the folders BUSBRA, BrEaST, BUS-UCLM and Dataset_BUSI_with_GT.
"""

import argparse
import tomllib
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import sonoselect
from sonoselect import Loaded, Record, Sample
from sonoselect.evaluation.resampling import Draws, Resamples
from sonoselect.evaluation.summary import Estimate
from sonoselect_plugins.loaders.busbra import BusBra

Study = dict[str, Any]


def preset(name: str) -> Study:
    study = tomllib.loads(sonoselect.Registry().presets[name].read_text())
    return study | {"tracking": {"enabled": False}}


def from_busbra(study: Study, data: Path, external: bool = True) -> Study:
    study["protocol"]["folds"] = "official"
    tests = [{"path": str(data / name)} for name in ("BrEaST", "BUS-UCLM") if external]
    return study | {"data": [{"path": str(data / "BUSBRA")}], "test": tests}


def auto(data: Path) -> Study:
    """`auto`, `cascade` and an ablation in one experiment, so that they share the segmenter."""
    study, cascade = preset("auto"), preset("cascade")
    for selector in study["selectors"].values():
        selector["classifiers"] = list(study["classifiers"])
    automatic = cascade["classifiers"]["automatic"]
    study["classifiers"] |= cascade["classifiers"] | {
        "additive": automatic | {"interactions": False}
    }
    asking = cascade["selectors"]["cascade"] | {"classifiers": list(cascade["classifiers"])}
    study["selectors"] |= {"cascade": asking, "cascade-no-cues": asking | {"cues": []}}
    study["evaluation"]["dice_from_box"] = True
    return from_busbra(study, data)


def best(data: Path) -> Study:
    study = preset("best")
    study["evaluation"]["robustness"] = 1
    return from_busbra(study, data)


class MixedMasks(BusBra):
    """BUS-BRA in which a third of the patients have a contour, a third a box, and a third none."""

    name = "mixed-masks"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return False

    def load(self, path: Path) -> Iterator[Loaded]:
        for each in super().load(path):
            yield _with_less(each) if isinstance(each, Sample) else each


def _with_less(sample: Sample) -> Sample:
    third = zlib.crc32(str(sample.patient).encode()) % 3
    if third < 2:
        return replace(sample, masks=sample.masks if third else ())
    scan = sonoselect.make_scans([sample])[0]
    box = np.zeros_like(scan.lesion)
    box[scan.box()] = True
    return replace(sample, masks=(box,))


def mixed(data: Path) -> Study:
    study = from_busbra(preset("best"), data, external=False)
    study["data"][0]["loader"] = MixedMasks.name
    return study | {"selectors": {"blend": study["selectors"]["blend"]}, "evaluation": {}}


def busi(data: Path) -> Study:
    return preset("auto") | {"data": [{"path": str(data / "Dataset_BUSI_with_GT")}]}


class TestScans:
    """One source's test scans in a finished run, with patient-level bootstrap intervals."""

    def __init__(self, record: Record, source: str) -> None:
        self.folds = [
            f for f in record.folds if source in {record.samples[r].source for r in f.test}
        ]
        samples = [record.samples[row] for fold in self.folds for row in fold.test]
        self.own = np.array([sample.source == source for sample in samples])
        self.labels = np.array([record.classes.index(sample.label) for sample in samples])
        self.positive = self.labels == len(record.classes) - 1
        self.calipers = np.array(["calipers" in (sample.marks or ()) for sample in samples])
        groups = np.unique([sample.group for sample in samples], return_inverse=True)[1]
        self.resamples = Resamples(groups, 2000, self.folds[0].split)

    def answers(self, method: str) -> Any:
        return np.vstack([fold.answers[method].probabilities for fold in self.folds])

    def auc(self, method: str, among: Any = True) -> Draws:
        return self.resamples.auc(
            self.answers(method)[None, :, -1], self.positive, self.own & among
        )

    def mean(self, values: Any, among: Any = True) -> Draws:
        return self.resamples.ratio(values, self.own & among & np.isfinite(values))

    def segmented(self, field: str) -> Any:
        return np.concatenate([getattr(f.segmenters["segmenter"], field) for f in self.folds])

    def asked(self) -> Any:
        return np.concatenate([fold.answers["cascade"].choice == 1 for fold in self.folds])

    def asking_at_random(self) -> Draws:
        rng, scores = np.random.default_rng(0), []
        for _ in range(50):
            asked = self.asked()
            asked[self.own] = rng.permutation(asked[self.own])
            scores.append(
                np.where(asked, *(self.answers(m)[:, -1] for m in ("reader", "automatic")))
            )
        return self.resamples.auc(np.array(scores), self.positive, self.own)


def rows_of(name: str, record: Record, scans: TestScans) -> dict[str, Estimate]:
    rows = {f"AUC, `{method}`": scans.auc(method).share() for method in scans.folds[0].answers}
    right = scans.answers("blend").argmax(axis=1) == scans.labels
    rows["Accuracy, `blend`"] = scans.mean(right).share()
    if not record.segmenters:
        return rows
    dice = scans.segmented("dice")
    rows["Dice"] = scans.mean(dice).symmetric()
    rows["Share with Dice below 0.5"] = scans.mean(dice < 0.5, np.isfinite(dice)).share()
    for title, among in (("with", scans.calipers), ("without", ~scans.calipers)):
        rows[f"Share {title} calipers"] = Estimate(value=among[scans.own].mean())
        rows[f"Dice {title} calipers"] = scans.mean(dice, among).symmetric()
        rows[f"AUC, `blend`, {title} calipers"] = scans.auc("blend", among).share()
    if record.no_lesion:
        normal = scans.labels == record.classes.index(record.no_lesion)
        for title, among in (("normal scans", normal), ("lesions", ~normal)):
            rows[f"Lesion found in {title}"] = scans.mean(scans.segmented("found"), among).share()
    if name == "auto":
        at_random = scans.asking_at_random()
        rows["Dice from a box"] = scans.mean(scans.segmented("dice_from_box")).symmetric()
        rows["Share asked"] = Estimate(value=scans.asked()[scans.own].mean())
        rows["AUC, asking at random"] = at_random.share()
        rows["`cascade` minus random"] = (scans.auc("cascade") - at_random).symmetric()
        rows["`select` minus `control`"] = (scans.auc("select") - scans.auc("control")).symmetric()
    return rows


def print_table(name: str, record: Record) -> None:
    sources = list(dict.fromkeys(sample.source for sample in record.samples))
    columns = [rows_of(name, record, TestScans(record, source)) for source in sources]
    print(f"\n| {name} | {' | '.join(sources)} |\n|{'---|' * (1 + len(sources))}")
    for title in columns[0]:
        print(f"| {title} | {' | '.join(column[title].text() for column in columns)} |")


STUDIES = {"auto": auto, "best": best, "mixed": mixed, "busi": busi}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--out", type=Path, default=Path("runs/automatic"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    registry = sonoselect.Registry()
    registry.register(MixedMasks)
    for name in arguments.studies:
        study = STUDIES[name](arguments.data.absolute())
        run = sonoselect.run(
            study, out=arguments.out / name, jobs=arguments.jobs, registry=registry
        )
        print_table(name, run.record)


if __name__ == "__main__":
    main()
