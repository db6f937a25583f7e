"""Print the ablation table of docs/best.md: the `best` preset with one idea changed at a time.

    python benchmarks/ablation.py BUSBRA_FOLDER [--out runs/ablation] [--jobs N]

It is two runs of one experiment, on the official folds and leaving each scanner out. The targets
for a selector that lost to the gate's are defined here, since the product does not ship them.
"""

import argparse
import tomllib
from pathlib import Path
from typing import Any, Literal

import numpy as np

import sonoselect
from sonoselect import Context, Floats, Ints, Scans, Selection, Selector, classifier_errors
from sonoselect_plugins.descriptors.redrawing import Redraw
from sonoselect_plugins.regression.ranks import fit_ranks, normal_scores

A_THIRD = "a third of outlines spoiled"
COMPONENTS = 32
PENALTIES = (1000, 100, 10)
ROWS = {
    "shape": "`shape`: the paper's classifier",
    "outline": "`outline`",
    "margin": "`margin`",
    "echo": "`echo`",
    "signs": "`signs`: those three together",
    "untuned": "&emsp;with `l1-logistic`: no ranks, tuning or calibration",
    "hard": "&emsp;without BI-RADS in the targets",
    "taught": "&emsp;also trained on redrawn copies",
    "snapped": "`snapped`: the signs on the image's edge",
    "untaught": "&emsp;without redrawn copies",
    "least-error": "choosing by the paper's target: the least error",
    "weighted": "&emsp;weighted by what is at stake, without hopeless scans",
    "final-loss": "&emsp;a softmax gate trained on the final loss",
    "stacking": "`stacking` of the six classifiers",
    "select": "**`select`**",
    "control": "`control`",
    "blend": "**`blend`**",
    "no-network": "&emsp;without the network",
    "no-cues": "&emsp;trusting every outline",
}


class Competence(Selector):
    """A softmax over classifiers, from their answers, the tracing and the network's activations."""

    name = "competence"

    target: Literal["least-error", "weighted", "final-loss"]
    """What it is trained on."""

    def needs(self) -> list[str]:
        return ["tracing", "dinov2"]

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Any:
        from sklearn.decomposition import PCA
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        assert context.out_of_sample is not None
        reduction = PCA(COMPONENTS, whiten=True, iterated_power=2, random_state=context.seed)
        model = {
            "network": make_pipeline(StandardScaler(), reduction).fit(scans.tensor("dinov2")),
            "ranks": fit_ranks(scans.tensor("tracing")),
        }
        copies = scans.perturbed(Redraw(rescan=True))
        views = [(scans, probabilities), (copies, context.out_of_sample(copies))]
        inputs = np.stack([_inputs(model, scans, view, said) for view, said in views], axis=1)
        right = np.stack([1 - classifier_errors(said, labels) for _, said in views], axis=1)

        def rows(which: Ints | slice) -> tuple[Floats, Floats]:
            return np.concatenate(inputs[which]), np.concatenate(right[which])

        trained, held = map(rows, context.holdout())
        penalty = min(PENALTIES, key=lambda each: self._loss(self._fit(*trained, each), *held)[0])
        return model | {"weights": self._fit(*rows(slice(None)), penalty)}

    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        scores = _inputs(model, scans, scans, probabilities) @ model["weights"]
        return Selection(choice=scores.argmax(axis=1))

    def _fit(self, inputs: Floats, right: Floats, penalty: float) -> Floats:
        from scipy.optimize import minimize

        start = np.zeros((inputs.shape[1], right.shape[1]))

        def objective(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(start.shape)
            loss, slope = self._loss(weights, inputs, right)
            weights = np.vstack([start[:1], weights[1:]])  # The intercepts are free.
            return loss + penalty / 2 * (weights**2).sum(), (slope + penalty * weights).ravel()

        found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", tol=1e-5)
        return np.asarray(found.x.reshape(start.shape))

    def _loss(self, weights: Floats, inputs: Floats, right: Floats) -> tuple[float, Floats]:
        from scipy.special import softmax

        shares, stakes = softmax(inputs @ weights, axis=1), np.ones((len(right), 1))
        if self.target == "weighted":
            stakes = (np.ptp(right, axis=1) * (right.max(axis=1) > 0.5))[:, None]
        if self.target != "final-loss":
            right = np.eye(right.shape[1])[right.argmax(axis=1)]
        likelihood = (shares * right).sum(axis=1, keepdims=True) + 1e-12
        slope = inputs.T @ (stakes * shares * (1 - right / likelihood))
        return float(-(stakes * np.log(likelihood)).sum()), slope


def _inputs(model: Any, scans: Scans, view: Scans, probabilities: Floats) -> Floats:
    cues = normal_scores(model["ranks"], view.tensor("tracing"))
    network = model["network"].transform(scans.tensor("dinov2"))
    said = 4 * probabilities[:, :, 1] - 2
    return np.hstack([np.ones((len(scans), 1)), said, said**2, cues, cues**2, network])


def experiment() -> dict[str, Any]:
    study = tomllib.loads(sonoselect.Registry().presets["best"].read_text())
    classifiers, selectors = study["classifiers"], study["selectors"]
    signs, blend, six = classifiers["signs"], selectors["blend"], list(classifiers)
    classifiers |= {
        "untuned": signs | {"use": "l1-logistic"},
        "hard": signs | {"birads_weight": 0},
        "taught": signs | {"redrawn": True},
        "untaught": classifiers["snapped"] | {"redrawn": False},
    }
    selectors |= {
        "stacking": {"use": "stacking"},
        "no-network": blend | {"activations": []},
        "no-cues": blend | {"cues": []},
    }
    for target in ("least-error", "weighted", "final-loss"):
        selectors[target] = {"use": "competence", "target": target}
    for selector in selectors.values():
        selector["classifiers"] = six
    return study | {"name": "ablation", "tracking": {"enabled": False}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    registry = sonoselect.Registry()
    registry.register(Competence)
    official, scanner = (
        sonoselect.run(
            experiment(),
            data=arguments.data,
            settings={"protocol.folds": folds, "evaluation.robustness": robustness},
            out=arguments.out / folds,
            jobs=arguments.jobs,
            registry=registry,
        ).summary
        for folds, robustness in (("official", 1), ("scanner", 0))
    )
    print("| Method | Official folds | Scanner left out | A third spoiled |\n|---|---|---|---|")
    for name, title in ROWS.items():
        spoiled = official.splits["cv"].methods[name].robustness[A_THIRD].perturbed
        cells = [each.text() for each in (official.metric(name), scanner.metric(name), spoiled)]
        print(f"| {' | '.join([title, *cells])} |")


if __name__ == "__main__":
    main()
