"""What the dynamic selectors share: they judge each classifier on the training scans nearby."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from sonoselect import Array, Context, Floats, Ints, Mask, Scans, Selection, Selector
from sonoselect_plugins.selectors.neighbours import nearest

Model = dict[str, Any]

# In standard deviations. The search squares these in single precision.
FARTHEST = 1e9


@dataclass(frozen=True, eq=False)
class Region:
    """Some scans, and each one's region of competence: its nearest training scans, nearest first.

    A vote is the class that a classifier finds most probable.
    """

    probabilities: Floats
    """Scans x classifiers x classes."""
    votes: Ints
    """Scans x classifiers."""
    rows: Ints
    """Scans x neighbours, as training rows."""
    model: Model

    @property
    def hits(self) -> Mask:
        """Scans x neighbours x classifiers: whether the classifier was right there."""
        return np.asarray(self.model["hits"].take(self.rows, axis=0))

    @property
    def neighbour_votes(self) -> Ints:
        """Scans x neighbours x classifiers."""
        return np.asarray(self.model["votes"].take(self.rows, axis=0))

    @property
    def neighbour_labels(self) -> Ints:
        """Scans x neighbours."""
        return np.asarray(self.model["labels"][self.rows])


class DynamicSelector(Selector):
    """Subclasses say how competent each classifier is in a region."""

    features: list[str] = Field(default=[])
    """The extractors whose standardised columns say which scans are near each other. If empty,
    the classifiers' probabilities do."""
    k: int = Field(7, ge=1)
    """Neighbours on which the classifiers are judged; all training scans if there are fewer."""
    search: Literal["disputed", "all"] = "disputed"
    """Which scans get a neighbourhood. By default, those on which the classifiers vote for
    different classes; elsewhere all count as equally competent."""

    @abstractmethod
    def competence(self, region: Region) -> Array:
        """Scans x classifiers, never negative."""

    def needs(self) -> list[str]:
        return self.features

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> Model:
        votes = probabilities.argmax(axis=2)
        model: Model = {"labels": labels, "votes": votes, "hits": votes == labels[:, None]}
        if not self.features:
            return model | {"points": profiles(probabilities)}
        values = scans.features(*self.features).values
        centre = values.mean(axis=0)
        points = values - centre
        spread = np.sqrt(np.einsum("ij,ij->j", points, points) / len(points))
        # Rounding in the mean leaves a constant column a tiny spread, which must not be blown up.
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-10 * abs(centre))
        points *= scale
        return model | {"points": points, "centre": centre, "scale": scale}

    def judge(self, model: Model, scans: Scans, probabilities: Floats) -> tuple[Floats, Mask]:
        """Competences as scans x classifiers, and which scans were searched. The rest have 0."""
        votes = probabilities.argmax(axis=2)
        searched = (votes != votes[:, :1]).any(axis=1) | (self.search == "all")
        competence = np.zeros(votes.shape)
        if searched.any():
            asked = probabilities[searched]
            queries = self._place(model, scans.take(searched), asked)
            rows = nearest(model["points"], queries, self.k)
            competence[searched] = self.competence(Region(asked, votes[searched], rows, model))
        return competence, searched

    def _place(self, model: Model, scans: Scans, probabilities: Floats) -> Floats:
        if not self.features:
            return profiles(probabilities)
        values = (scans.features(*self.features).values - model["centre"]) * model["scale"]
        return np.asarray(values.clip(-FARTHEST, FARTHEST))


class Chooser(DynamicSelector):
    """Believes the most competent classifier alone."""

    ties: Literal["first", "most-accurate"] = "first"
    """Which of equally competent classifiers is chosen: the first in the experiment, or the one
    that is right on most training scans. Scans that are not searched always get the latter."""

    def select(self, model: Model, scans: Scans, probabilities: Floats) -> Selection:
        return Selection(choice=self.choose(model, *self.judge(model, scans, probabilities)))

    def choose(self, model: Model, competence: Floats, searched: Mask) -> Ints:
        ranking = np.argsort([-np.count_nonzero(each) for each in model["hits"].T], kind="stable")
        order = ranking if self.ties == "most-accurate" else np.arange(len(ranking))
        choice: Ints = order[competence[:, order].argmax(axis=1)]
        choice[~searched] = ranking[0]
        return choice


class Voter(DynamicSelector):
    """Lets the classifiers vote, weighted by competence. If none has any, all count the same."""

    voting: Literal["soft", "hard"] = "soft"
    """Whether it averages probabilities, or counts votes as the papers do. Shares of a few votes
    make a coarse ROC curve."""

    def select(self, model: Model, scans: Scans, probabilities: Floats) -> Selection:
        say, _ = self.judge(model, scans, probabilities)
        say[~say.any(axis=1)] = 1
        total = say.sum(axis=1, keepdims=True)
        if self.voting == "soft":
            return Selection(weights=say / total)
        # Whole votes are added before dividing, so that a tie stays an exact tie.
        votes, classes = probabilities.argmax(axis=2), range(probabilities.shape[2])
        tally = np.stack([np.einsum("nk,nk->n", say, votes == each) for each in classes], axis=1)
        return Selection(weights=say / total, probabilities=tally / total)


def profiles(probabilities: Floats) -> Floats:
    """Each scan's probabilities in one row. Of two classes, one says everything."""
    kept = probabilities[:, :, 1:] if probabilities.shape[2] == 2 else probabilities
    return np.ascontiguousarray(kept).reshape(len(kept), -1)


def accuracy_where(hits: Mask, counted: Mask) -> Floats:
    """The share of hits among the counted neighbours, as scans x classifiers; 0 if none counts."""
    return np.asarray((hits & counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1))
