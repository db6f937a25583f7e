"""Time and memory of the commands on BUS-BRA's number of scans and on ten times as many.

    python benchmarks/scaling.py

The scans are synthetic, as copies of real ones would be found to be copies. The network's input
is 32 pixels, which leaves its memory and the head's time as they are and makes the run short.
"""

from dataclasses import replace
from pathlib import Path

import cv2
from harness import SONOSELECT, afresh, manifest, timed

import sonoselect
from sonoselect_plugins.loaders.synthetic import Synthetic

PATIENTS = (938, 9380)


def write_scans(patients: int) -> None:
    samples = []
    for sample in Synthetic(patients=patients).load(Path()):
        if isinstance(sample, sonoselect.Sample):
            image, mask = Path(f"{sample.name}.png"), Path(f"{sample.name}_mask.png")
            cv2.imwrite(str(image), sample.image)
            cv2.imwrite(str(mask), sample.masks[0].astype("uint8"))
            samples.append(replace(sample, image=image, masks=(mask,)))
    manifest(samples)


SCORE = "import sonoselect as s; s.open_run('run').summary"
SMALL = ["quick", "--data", "scans.csv", "--set", "selectors.deep.size=32"]
COMMANDS = {
    "`data check`": [*SONOSELECT, "data", "check", "scans.csv"],
    "`run quick`, with report and MLflow": [*SONOSELECT, "run", *SMALL, "--out", "run"],
    "the statistics alone": [SONOSELECT[0], "-c", SCORE],
    "`train`": [*SONOSELECT, "train", *SMALL, "--method", "shape", "--out", "model.zip"],
    "`predict`": [*SONOSELECT, "predict", "model.zip", "scans.csv", "--out", "answers.csv"],
}

if __name__ == "__main__":
    for count in PATIENTS:
        with afresh():
            write_scans(count)
            for title, command in COMMANDS.items():
                done = timed(*command)
                print(
                    f"{2 * count} scans, {title}: {done.seconds:.1f} s, {done.peak_gb:.2f} GB",
                    flush=True,
                )
