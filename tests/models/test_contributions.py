"""The reasons that explanations give, against a model's own terms and brute force."""

import itertools
import math

import numpy as np
import pytest
from explained import IMAGES, MASKS, SHAPE, registry, train
from studies import synthetic, write_scans

import sonoselect
from sonoselect.reporting.explanations.reasons import Explainer
from sonoselect.reporting.explanations.shapley import shapley


def test_a_linear_models_contributions_are_its_terms():
    model = train("m", classifiers={"shape": SHAPE}, selectors={})
    member = model.fitted("shape")
    found = Explainer(model.predict(IMAGES, MASKS), member).explain(0, 1)
    shape = sonoselect.Transformer("shape").fit(zip(IMAGES, MASKS, strict=True))
    values = shape.transform([(IMAGES[0], MASKS[0])])[0]
    centred = values - model.facts.distributions["shape"].median
    terms = centred / member.model["scale"] * member.model["weights"][0]
    assert found.baseline + terms.sum() == pytest.approx(found.logit)
    assert sum(reason.contribution for reason in found.reasons) == pytest.approx(terms.sum())
    single = [reason for reason in found.reasons if reason.columns == 1]
    assert single
    training = synthetic(20)
    known = shape.transform([(each.image, each.masks[0]) for each in training])
    for reason in single:
        measured = reason.measurement
        column = list(shape.get_feature_names_out()).index(measured.column)
        assert reason.contribution == pytest.approx(terms[column])
        passed = (known[:, column] < values[column]) == (measured.level == "high")
        for label, stated in zip(("benign", "malignant"), measured.shares, strict=True):
            counted = passed[[each.label == label for each in training]].mean()
            assert stated == pytest.approx(counted, abs=0.08)


@pytest.mark.parametrize("seed", range(5))
def test_contributions_are_the_shapley_values_over_all_orderings(seed):
    """An ordering and its reverse are enough where features interact only in pairs."""
    rng = np.random.default_rng(seed)
    pairs, (values, median) = rng.normal(size=(4, 4)) / 3, rng.normal(size=(2, 4))

    def predict(rows):
        odds = np.exp(np.einsum("ni,ij,nj->n", rows, pairs, rows))
        return np.column_stack([odds, np.full((len(rows), 2), 0.5)]) / (odds[:, None] + 1)

    expected = np.zeros(4)
    for order in itertools.permutations(range(4)):
        point = median.copy()
        for column in order:
            before = point @ pairs @ point
            point[column] = values[column]
            expected[column] += (point @ pairs @ point - before) / math.factorial(4)
    assert shapley(predict, values, median, 0).contributions == pytest.approx(expected)


def test_a_probability_of_zero_gives_a_modest_contribution():
    found = shapley(lambda rows: np.eye(2)[1 * (rows[:, 0] > 0)], np.ones(2), np.zeros(2), 1)
    assert found.contributions == pytest.approx([2 * math.log(1000), 0])


def test_reasons_pass_through_encoders_and_feature_steps():
    class Planted(sonoselect.Extractor):
        name = "planted"

        def extract(self, scan):
            inside = scan.image[scan.lesion].astype(float)
            return {"top": inside[:99].std(), "bottom": inside[-99:].std(), "raw": inside.max()}

        def describe(self, column):
            return {"top": "grain, at the top", "bottom": "grain (bottom)", "raw": None}[column]

    @sonoselect.extractor
    def numbered(scan):
        return np.percentile(scan.image[scan.lesion], [10, 50, 90])

    def with_history(row):
        has_history = row["label"] == "malignant" or row["patient"].endswith("0")
        return row | {"Family history": "Mother" if has_history else "no"}

    classifier = {
        "use": "calibrated-logistic",
        "features": ["columns", "planted", "numbered"],
        "feature_steps": [{"use": "renaming"}],
    }
    model = train(
        "m",
        registry(Planted, numbered),
        data=[{"path": str(write_scans("clinic", 20, change=with_history))}],
        features={"columns": {"variables": ["Family history"]}},
        classifiers={"all": classifier},
        selectors={},
    )
    answers = model.predict(IMAGES[:1], MASKS[:1], columns=[{"family_history": "mother"}])
    found = Explainer(answers, model.fitted("all")).explain(0, 1)
    reasons = {reason.words: reason for reason in found.reasons}
    history = reasons["Family history: mother"]
    assert history.contribution > 0
    assert history.measurement.level == "yes"
    assert history.measurement.shares == pytest.approx((2 / 12, 1), abs=0.05)
    assert [each.columns for text, each in reasons.items() if text.startswith("grain")] == [2]
    assert reasons["unnamed patterns that “numbered” measures"].measurement is None
    assert "Family history: no" not in reasons
    assert "planted_raw" in reasons
    assert "product" in reasons
    assert 1 / (1 + math.exp(-found.logit)) == pytest.approx(answers.malignancy[0])


def test_every_built_in_extractor_describes_each_of_its_named_columns():
    found = sonoselect.Segmentation(MASKS[0], 1, extras={"tokens": np.zeros(3)})
    scan = sonoselect.Scan(IMAGES[0], MASKS[0], pixel_size_mm=0.2, segmentation=found)
    checked, lacking = set(), []
    for info in sonoselect.Registry().offers:
        kind = info.component
        if not (info.shipped and issubclass(kind, sonoselect.Extractor)):
            continue
        # Networks give numbered columns, and the words for a user's table are its headers.
        if kind.uses_all_cores or kind.name == "columns" or issubclass(kind, sonoselect.Importer):
            continue
        extractor = kind()
        if isinstance(columns := extractor.extract(scan), dict):
            checked.add(kind.name)
            described = {column: extractor.describe(column) or "_" for column in columns}
            lacking += [f"{kind.name}_{c}" for c, text in described.items() if "_" in text]
    assert {"shape", "glcm", "first-order", "outline", "margin", "echo"} <= checked
    assert not lacking
