"""Print the tables of docs/segmentation.md: Dice and AUC with few or no readers' masks.

    python benchmarks/automatic.py DATA [auto] [best] [mixed] [busi] [--out runs/automatic]

DATA holds the folders BUSBRA, BrEaST, BUS-UCLM and Dataset_BUSI_with_GT. Finished runs are reused.
"""

import argparse
import tomllib
from pathlib import Path
from typing import Any

import sonoselect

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


def busi(data: Path) -> Study:
    return preset("auto") | {"data": [{"path": str(data / "Dataset_BUSI_with_GT")}]}


STUDIES = {"auto": auto, "best": best, "busi": busi}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--out", type=Path, default=Path("runs/automatic"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for name in arguments.studies:
        study = STUDIES[name](arguments.data.absolute())
        sonoselect.run(study, out=arguments.out / name, jobs=arguments.jobs)


if __name__ == "__main__":
    main()
