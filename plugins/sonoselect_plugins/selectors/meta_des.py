"""META-DES (Cruz, Sabourin, Cavalcanti and Ren, 2015)."""

import numpy as np
from pydantic import Field

from sonoselect import Array, Context, Floats, Ints, Mask, Scans
from sonoselect_plugins.selectors.dynamic import Model, Region, Voter, profiles
from sonoselect_plugins.selectors.neighbours import nearest, nearest_strangers

# Multinomial naive Bayes models counts, so shares become whole tenths. On shares themselves the
# prior outweighs the evidence, and hardly a classifier is ever turned down.
LEVELS = np.uint8(10)


class MetaDes(Voter):
    """Naive Bayes learns from a classifier's record nearby whether it is right; if so, it votes."""

    name = "meta-des"

    k_profiles: int = Field(5, ge=1)
    """Training scans with the most similar probabilities, on which classifiers are also judged."""
    consensus: float = Field(1.0, gt=0, le=1)
    """It learns from the scans on which at most this share of the classifiers vote alike."""
    threshold: float = Field(0.5, gt=0, lt=1)
    """A classifier votes if its chance of being right is above this."""

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Model:
        model = super().fit(scans, probabilities, labels, context)
        model["profiles"] = profiles(probabilities)
        model["support"] = _counts(probabilities[np.arange(len(labels)), :, labels])
        # A new scan has no other view of its lesion among the training scans, so these get none.
        if self.features:
            rows = nearest_strangers(model["points"], context.groups, self.k)
            similar = nearest_strangers(model["profiles"], context.groups, self.k_profiles)
        else:
            both = nearest_strangers(model["points"], context.groups, max(self.k, self.k_profiles))
            rows, similar = both[:, : self.k], both[:, : self.k_profiles]
        model["sizes"] = (rows.shape[1], similar.shape[1])

        votes, classes = model["votes"], range(probabilities.shape[2])
        kept = np.max([(votes == each).mean(axis=1) for each in classes], axis=0) <= self.consensus
        hits = model["hits"][kept]
        if rows.size and hits.any() and not hits.all():
            clues = _clues(model, probabilities[kept], rows[kept], similar[kept])
            model["slopes"], model["offset"] = _naive_bayes(clues, hits)
        return model

    def competence(self, region: Region) -> Array:
        model = region.model
        if "slopes" not in model:
            return np.zeros(region.votes.shape)
        k, k_profiles = model["sizes"]
        similar = region.rows[:, :k_profiles]
        if self.features or k_profiles > k:
            similar = nearest(model["profiles"], profiles(region.probabilities), k_profiles)
        clues = _clues(model, region.probabilities, region.rows[:, :k], similar)
        log_odds = (clues * model["slopes"][:, None, None]).sum(axis=0) + model["offset"]
        return np.asarray(log_odds > np.log(self.threshold / (1 - self.threshold)))


def _clues(model: Model, probabilities: Floats, rows: Ints, similar: Ints) -> Array:
    """The paper's five sets of meta-features, as meta-features x scans x classifiers."""
    hits = model["hits"].take(rows.T, axis=0) * LEVELS
    return np.concatenate(
        [
            hits,
            model["support"].take(rows.T, axis=0),
            (hits.sum(axis=0, keepdims=True) // len(hits)).astype(np.uint8),
            model["hits"].take(similar.T, axis=0) * LEVELS,
            _counts(probabilities.max(axis=2))[None],
        ]
    )


def _counts(shares: Floats) -> Array:
    return (shares * LEVELS).astype(np.uint8)


def _naive_bayes(clues: Array, right: Mask) -> tuple[Floats, float]:
    """Multinomial naive Bayes with add-one smoothing, whose log-odds are linear in the clues."""
    for_, against = ((clues * side).sum(axis=(1, 2)) + 1 for side in (right, ~right))
    slopes = np.log(for_ / for_.sum()) - np.log(against / against.sum())
    return slopes, float(np.log(right.sum() / (~right).sum()))
