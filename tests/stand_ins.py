"""Quick stand-ins for a segmenter, a cascade and a network, and a study that uses them all."""

import numpy as np
from studies import experiment

import sonoselect
from sonoselect import Escalation, Heatmap, Segmentation, Selection


class Dark(sonoselect.Segmenter):
    """The dark region in the middle of a synthetic scan."""

    name = "dark"

    def fit(self, scans, context):
        context.report(1, loss=0.5)
        return {}

    def segment(self, model, scans):
        import cv2

        found = []
        for scan in scans:
            smooth = cv2.GaussianBlur(scan.image, (0, 0), 3)
            y, x = np.indices(smooth.shape) / len(smooth) - 0.5
            near = np.hypot(y, x) < 0.25 if scan.given_box is None else scan.given_box
            mask = near & (smooth <= np.quantile(smooth[near], 0.6))
            found.append(Segmentation(mask, float(smooth[mask].mean() / 255)))
        return found


class Asking(sonoselect.Selector):
    """Asks the second classifier about the third of the scans on which the first is least sure."""

    name = "asking"

    def fit(self, scans, probabilities, labels, context):
        return {}

    def select(self, model, scans, probabilities):
        doubt = -probabilities[:, 0].max(axis=1) + 1e-9 * np.sin(np.arange(len(scans)))
        asked = doubt > np.quantile(doubt, 2 / 3)
        cheap = np.zeros(len(scans), int)
        escalation = Escalation(cheap, cheap + 1, doubt, asked)
        return Selection(choice=asked.astype(int), escalation=escalation)


class Network(sonoselect.Classifier):
    """Guesses from the brightness of the middle, and reports curves and maps as a network does."""

    name = "network"

    def is_slow(self):
        return True

    def fit(self, scans, labels, context):
        noise = np.random.default_rng(context.seed).normal(0, 0.02, 8)
        for epoch in range(8):
            context.report(
                epoch + 1, loss=0.7 * 0.8**epoch, val_loss=0.7 * 0.9**epoch + noise[epoch]
            )
        return {"classes": len(context.classes)}

    def predict_proba(self, model, scans):
        spread = np.array([scan.image[65:95, 65:95].std() for scan in scans])
        positive = 1 / (1 + np.exp((27 - spread) / 4))
        others = [(1 - positive) / (model["classes"] - 1)] * (model["classes"] - 1)
        return np.column_stack([*others, positive])

    def attention(self, model, scans):
        values = np.outer(np.hanning(7), np.hanning(7))
        return [Heatmap(values, (20, 20, 140, 140)) for _ in scans]


def registry():
    plugins = sonoselect.Registry()
    for plugin in (Dark, Asking, Network):
        plugins.register(plugin)
    return plugins


def segmenting_study(patients=30, **tables):
    shape = {"use": "l1-logistic", "features": ["shape"]}
    return (
        experiment(
            patients,
            protocol={"folds": 2, "inner_folds": 2, "selector_data": "cross-fit"},
            evaluation={"resamples": 200, "dice_from_box": True},
            segmenters={"dark": {"folds": 2}},
            classifiers={"automatic": shape, "reader": shape | {"masks": "reader"}, "network": {}},
            selectors={"asking": {"classifiers": ["automatic", "reader"]}},
        )
        | tables
    )
