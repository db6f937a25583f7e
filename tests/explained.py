"""Small models and scans, one for each kind of explanation page."""

from pathlib import Path

import numpy as np
import studies
from PIL import Image
from studies import read_rows, synthetic, write_rows, write_scans

import sonoselect
from sonoselect import Escalation, Heatmap, Segmentation, Selection

NEW = synthetic(3, seed=1)
IMAGES, MASKS = [each.image for each in NEW], [each.masks[0] for each in NEW]
SHAPE = {"use": "l1-logistic", "features": ["shape"]}
GRADES = ("low", "mid", "Ki-67 <b>")
ECHO = {"use": "l1-logistic", "features": ["first-order"]}


def corner(scans):
    return [Heatmap(np.diag([1.0, 0, 0, 0]), (0, 0, *scan.image.shape)) for scan in scans]


class Constant(sonoselect.Selector):
    """Always the first classifier, though it has a map to show."""

    name = "constant"

    def fit(self, scans, probabilities, labels, context):
        return None

    def select(self, model, scans, probabilities):
        return Selection(choice=np.zeros(len(scans), int))

    def attention(self, model, scans):
        return corner(scans)


class Asking(Constant):
    """Always wants the second classifier, and takes it if it answered."""

    name = "asking"
    accepts_missing = True

    def select(self, model, scans, probabilities):
        cheap, granted = np.zeros(len(scans), int), np.isfinite(probabilities[:, 1, 0])
        escalation = Escalation(cheap, cheap + 1, cheap + 1.0, cheap == 0)
        return Selection(choice=granted.astype(int), refer=~granted, escalation=escalation)


class Brightness(sonoselect.Classifier):
    """Stands in for a network: it reads no mask, has no features, and gives a map."""

    name = "brightness"

    def fit(self, scans, labels, context):
        return float(np.median([scan.image.mean() for scan in scans]))

    def predict_proba(self, model, scans):
        dark = 1 / (1 + np.exp([(scan.image.mean() - model) / 10 for scan in scans]))
        return np.column_stack([1 - dark, dark])

    def attention(self, model, scans):
        return corner(scans)


class Corner(sonoselect.Segmenter):
    """Draws a disc in the top left corner, where no reader's mask is."""

    name = "corner"

    found: bool = True

    def fit(self, scans, context):
        return None

    def segment(self, model, scans):
        distances = np.hypot(*(np.indices(scans[0].image.shape) - 22))
        radii = (12 + scan.image.sum() % 7 for scan in scans)
        return [Segmentation(distances < radius, 0.42, self.found) for radius in radii]


class Renaming(sonoselect.Step):
    """Reverses the columns, and adds one of its own."""

    name = "renaming"

    def fit(self, scans, labels, context):
        return None

    def transform(self, model, features, scans):
        product = features.values[:, -1:] * features.values[:, -2:-1]
        values = np.hstack([features.values[:, ::-1], product])
        return sonoselect.Features((*features.names[::-1], "product"), values)


def registry(*more):
    plugins = sonoselect.Registry()
    for each in (Constant, Asking, Brightness, Corner, Renaming, *more):
        plugins.register(each)
    return plugins


def experiment(**tables):
    defaults = {
        "classifiers": {"echo": ECHO, "shape": SHAPE},
        "preprocess": {"pixel_size_mm": False},
        "protocol": {"folds": 2, "inner_folds": 2, "selector_data": "cross-fit"},
    }
    return studies.experiment(20, **defaults | tables)


def train(name, plugins=None, run=None, **tables):
    study, plugins = experiment(**tables), plugins or registry()
    return sonoselect.train(study, out=f"{name}.zip", run=run, registry=plugins, jobs=1).model


def explain(name, model, scans):
    """The folder of pages, and the rows of the CSV file."""
    sonoselect.predict(model, scans, out=f"{name}.csv", explain=name, jobs=1)
    return Path(name).absolute(), read_rows(f"{name}.csv")


def new_scans(patients=2):
    return write_scans("new", patients, seed=1)


def unlabelled_scans():
    rows = [{"image": row["image"], "mask": row["mask"]} for row in read_rows(new_scans(3))]
    return write_rows("new/unlabelled.csv", rows)


def with_and_without_a_mask():
    first, second = read_rows(write_scans("two", 2, seed=1))[:2]
    return write_rows("two/scans.csv", [first, second | {"mask": ""}])


def cine_loop():
    first, *rest = (Image.fromarray(sample.image) for sample in synthetic(3, seed=1))
    first.save("loop.tif", save_all=True, append_images=rest)
    return "loop.tif"


def cascade():
    classifiers = {"cheap": ECHO, "costly": SHAPE | {"masks": "reader"}}
    return train(
        "cascade", segmenters={"corner": {}}, classifiers=classifiers, selectors={"asking": {}}
    )


def three_classes():
    def graded(row):
        grade = 2 if row["label"] == "malignant" else int(row["patient"][-4:]) % 2
        return row | {"label": GRADES[grade]}

    data = [{"path": str(write_scans("grades", 20, change=graded))}]
    return train("graded", data=data, classes=list(GRADES), selectors={"mean": {}})
