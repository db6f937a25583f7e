"""What a gate achieves with nothing worth choosing."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from sonoselect import Extractor, Floats, Ints, Scans, Selection, best_classifier
from sonoselect_plugins.extractors.pixel_seed import PixelSeed
from sonoselect_plugins.selectors.gate import Gate

QUANTILES = np.linspace(0, 1, 201)


class GateControl(Gate):
    """The gate, retrained with all classifiers but the best replaced by noise.

    A gate that guesses the label can steer even useless classifiers. Selection has earned only
    what it gains over this. Each noise is spread like the classifier that it replaces.
    """

    name = "gate-control"

    answer: Literal["choice"] = "choice"
    """It always chooses."""

    def needs(self) -> Sequence[str | Extractor]:
        return [*super().needs(), PixelSeed()]

    def select(self, model: Any, scans: Scans, probabilities: Floats) -> Selection:
        selection = super().select(model, scans, probabilities)
        offered = self._offered(model, scans, probabilities)
        chosen = offered[np.arange(len(scans)), selection.choice]
        return Selection(probabilities=chosen, refer=selection.refer)

    def _prepare(self, probabilities: Floats, labels: Ints) -> dict[str, Any]:
        return {
            "kept": best_classifier(probabilities, labels),
            "spreads": np.quantile(probabilities[:, :, -1], QUANTILES, axis=0).T,
        }

    def _offered(self, model: Any, scans: Scans, probabilities: Floats) -> Floats:
        seeds, count = scans.tensor(PixelSeed())[:, 0], probabilities.shape[1]
        draws = np.array([_draws(int(seed), count) for seed in seeds])
        offered = probabilities.copy()
        # The other classes share what the positive class leaves, as they do in training.
        others = np.append(1 - np.sum(model["prior"]), model["prior"])[:-1]
        for index, spread in enumerate(model["spreads"]):
            if index != model["kept"]:
                noise = np.interp(draws[:, index], QUANTILES, spread)
                offered[:, index, :-1] = np.outer(1 - noise, others / others.sum())
                offered[:, index, -1] = noise
        return offered


@lru_cache(maxsize=1 << 16)
def _draws(seed: int, count: int) -> Floats:
    """Every fit asks for them again, and starting a generator takes long."""
    return np.random.default_rng(seed).random(count)
