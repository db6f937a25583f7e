"""Every built-in keeps its contract, and each check catches a plugin that does not."""

import os
import sys
import threading
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import sonoselect
from sonoselect import PluginError

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import a test file.

BUILT_IN = {
    offer.component.name: offer.component
    for offer in sonoselect.Registry().offers
    if offer.origin.startswith("sonoselect_plugins")
}
SMALL = {"size": 32, "epochs": 1, "copies": 0, "patients": 4, "dense_units": 8}
NETWORKS = [name for name, kind in BUILT_IN.items() if "size" in kind.model_fields]


def options(name):
    small = SMALL | ({"size": 56, "crop_size": 56, "steps": 60} if "dinov2" in name else {})
    if name not in NETWORKS:
        small.pop("copies")
    return {key: value for key, value in small.items() if key in BUILT_IN[name].model_fields}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.xdist_group("networks")] * (name in NETWORKS))
        for name, kind in BUILT_IN.items()
        if not getattr(kind, "needs_path", False)
    ],
)
def test_a_built_in_passes(name):
    assert len(sonoselect.check_plugin(name, options=options(name))) >= 3


@pytest.mark.parametrize(
    "name", [n for n, kind in BUILT_IN.items() if getattr(kind, "needs_path", False)]
)
def test_a_built_in_loader_passes(name):
    from layouts import WRITERS

    assert len(sonoselect.check_plugin(name, data=WRITERS[name](Path.cwd()))) == 3


class Sound(sonoselect.Classifier):
    name = "sound"

    def fit(self, scans, labels, context):
        return {"level": 45.0}

    def predict_proba(self, model, scans):
        darkness = [model["level"] - scan.image[scan.lesion].mean() for scan in scans]
        p = 1 / (1 + np.exp(-np.array(darkness) / 20))
        return self.spoil(np.stack([1 - p, p], axis=1))

    def spoil(self, p):
        return p


def spoiling(change):
    return type("Spoilt", (Sound,), {"spoil": lambda _, p: change(p), "__module__": __name__})


def blend(p, other):
    return 0.8 * p + 0.2 * np.array([other, 1 - other])


class Scribbler(Sound):
    def fit(self, scans, labels, context):
        scans[0].image[0] = 0


class Unsaveable(Sound):
    def fit(self, scans, labels, context):
        return {"level": 45.0, "helper": Sound()}


HOME, LOCK = os.getpid(), threading.Lock()


@pytest.mark.parametrize(
    ("plugin", "remedy"),
    [
        (spoiling(lambda p: p[:, 1]), "a column for each class"),
        (spoiling(lambda p: 2 * p), "Divide each row by its sum"),
        (spoiling(lambda p: p * np.nan), "Look for a division by zero"),
        (spoiling(lambda p: p[:, ::-1]), "malignant comes last"),
        (
            spoiling(lambda p: blend(p, np.random.default_rng().random())),
            "only from `context.seed`",
        ),
        (spoiling(lambda p: blend(p, p[:, 0].mean())), "learn such things in `fit`"),
        (spoiling(lambda p: LOCK.locked() + p), "failed in another process"),
        (Scribbler, "work on a copy"),
        (Unsaveable, "Return from `fit` only"),
    ],
)
def test_a_broken_classifier_is_told_what_to_fix(plugin, remedy):
    with pytest.raises(PluginError, match=remedy):
        sonoselect.check_plugin(plugin)


def test_the_classifier_that_they_spoil_is_sound():
    assert len(sonoselect.check_plugin(spoiling(lambda p: p))) == 6


@pytest.mark.parametrize(
    ("extract", "remedy"),
    [
        (lambda scan: {"a": np.nan}, "NaN or infinity in a"),
        (lambda scan: {str(len(scan.image)): 1}, "Return the same names"),
        (lambda scan: "text", "Return a dict"),
        (lambda scan: scan.image.sort(), "work on a copy"),
        (lambda scan: {"a": os.getpid() == HOME}, "other results in another process"),
    ],
)
def test_a_broken_extractor_is_told_what_to_fix(extract, remedy):
    with pytest.raises(PluginError, match=remedy):
        sonoselect.check_plugin(sonoselect.extractor(extract))


def test_a_broken_selector_and_loader_are_told_what_to_fix():
    class Wild(sonoselect.Selector):
        name = "wild"

        def fit(self, scans, probabilities, labels, context):
            return None

        def select(self, model, scans, probabilities):
            return sonoselect.Selection(choice=np.full(len(scans), 2))

    class Greedy(sonoselect.Loader):
        name = "greedy"
        needs_path = False

        @classmethod
        def recognises(cls, path):
            return True

        def load(self, path):
            yield sonoselect.Sample(name="a", image=np.zeros((9, 9)), label="M")

    with pytest.raises(PluginError, match="Choose from 0 to 1"):
        sonoselect.check_plugin(Wild)
    with pytest.raises(PluginError, match=r"(?s)claims an empty folder.*parse_label"):
        sonoselect.check_plugin(Greedy)
