"""The cascade, with a costly classifier that is known to help only some scans."""

import numpy as np
import pytest
from scipy.special import expit

import sonoselect
from sonoselect import Context, Scan, SonoselectError, malignancy_auc
from sonoselect_plugins.selectors.cascade import Cascade

COUNT = 1200
TRAIN, TEST = np.arange(COUNT // 2), np.arange(COUNT // 2, COUNT)
LABELS = np.arange(COUNT) % 2


class Brightness(sonoselect.Extractor):
    name = "brightness"

    def needs_mask(self):
        return False

    def extract(self, scan):
        return {"mean": scan.image.mean()}


@pytest.fixture(scope="module")
def study():
    """The costly classifier knows what the cheap one does, and on bright scans much more."""
    rng = np.random.default_rng(0)
    bright = rng.random(COUNT) < 0.4
    cheap, more = (k * (k * (LABELS - 0.5) + rng.normal(size=COUNT)) for k in (1.5, 3))
    positive = expit(np.stack([cheap, cheap + bright * more], axis=1))
    scans = [Scan(np.full((2, 2), 200 * each, np.uint8)) for each in bright]
    scans = sonoselect.make_scans(scans, {"brightness": Brightness()})
    return scans, np.stack([1 - positive, positive], axis=2), bright


def selection(study, probabilities=None, rows=TEST, **options):
    scans, said, _ = study
    said = said if probabilities is None else probabilities
    facts = {"groups": TRAIN, "strata": LABELS[TRAIN], "birads": (None,) * len(TRAIN)}
    context = Context(classes=("benign", "malignant"), classifiers=("image", "rf"), **facts)
    cascade = Cascade(**options)
    model = cascade.fit(scans.take(TRAIN), said[TRAIN], LABELS[TRAIN], context)
    return cascade.select(model, scans.take(rows), said[rows])


def test_it_keeps_its_budget_and_beats_random_choice_the_more_with_cues(study):
    def auc(choice):
        return malignancy_auc(study[1][TEST, choice], LABELS[TEST])

    plain, with_cues = selection(study), selection(study, cues=["brightness"])
    rng = np.random.default_rng(0)
    at_random = np.mean([auc(rng.permutation(plain.choice)) for _ in range(30)])
    assert at_random < auc(plain.choice) < auc(with_cues.choice) - 0.01
    assert selection(study, rows=TRAIN, budget=0.25).choice.mean() == 0.25
    assert study[2][TEST][with_cues.escalation.asked].mean() > 0.95


def test_it_asks_without_seeing_the_costly_answer_and_refers_where_that_is_missing(study):
    missing = study[1].copy()
    missing[TEST, 1] = np.nan
    whole, found = selection(study), selection(study, missing)
    assert (found.escalation.priority == whole.escalation.priority).all()
    assert (found.refer == whole.choice).all()
    assert not found.choice.any()
    assert not whole.refer.any()


def test_a_scan_with_no_cheap_answer_gets_the_costly_one(study):
    missing = study[1].copy()
    missing[::7, 0] = np.nan
    assert (selection(study, missing, budget=0).choice == (TEST % 7 == 0)).all()
    assert selection(study, missing, budget=1).choice.all()


def test_what_it_cannot_learn_from_is_refused(study):
    with pytest.raises(SonoselectError, match='no classifier "fr"'):
        selection(study, costly=["fr"])
    with pytest.raises(SonoselectError, match="no cheap classifier"):
        selection(study, costly=["image", "rf"])
    with pytest.raises(SonoselectError, match="no training scan has an answer from every"):
        selection(study, study[1] * [[1], [np.nan]])
