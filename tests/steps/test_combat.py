import numpy as np
import pytest
from steps.planted import fit, scans_of, transform

from sonoselect import SonoselectError
from sonoselect_plugins.steps.combat import Combat, shrunk

EFFECT = np.array([1.5] * 3 + [0] * 9)


def cohort(seed, prevalences=(0.15, 0.7), count=1500, scanners=("A", "B")):
    """Each scanner has its own offset and gain. Only the first three features tell the class."""
    rng = np.random.default_rng(seed)
    names = np.repeat(scanners, count)
    labels = np.concatenate([np.arange(count) < share * count for share in prevalences]).astype(int)
    values = rng.normal(size=(len(labels), len(EFFECT))) + labels[:, None] * EFFECT
    for name, gain, offset in (("B", 1.6, -3), ("C", 0.5, 6)):
        values[names == name] = values[names == name] * gain + offset + np.arange(12) / 6
    return values, labels, names


def harmonised(step, training, values, names):
    model = fit(step, scans_of(training[0], training[2].tolist()), training[1])
    return transform(step, model, scans_of(values, list(names))).values


def test_it_removes_the_scanner_and_keeps_the_class_where_prevalence_differs():
    values, labels, names = cohort(1)
    result = harmonised(Combat(), cohort(0), values, names)
    cells = {(n, c): result[(names == n) & (labels == c)] for n in "AB" for c in (0, 1)}
    noise = cells["A", 0].std(axis=0).mean()
    for label in (0, 1):
        gap = (cells["B", label].mean(axis=0) - cells["A", label].mean(axis=0)) / noise
        assert np.abs(gap).max() < 0.35
        assert abs(gap[:3].mean()) < 0.15
    assert cells["B", 0].std(axis=0).mean() == pytest.approx(noise, rel=0.07)
    # Centring each scanner, blind to the class, would leave 70% of this.
    effect = (result[labels == 1].mean(axis=0) - result[labels == 0].mean(axis=0)) / noise
    assert effect == pytest.approx(EFFECT, abs=0.2)


def test_the_shrunk_estimates_solve_the_equations_of_johnson_li_and_rabinovic():
    scores = np.random.default_rng(0).normal(0.5, np.linspace(0.5, 2, 15), (9, 15))
    location, variance = shrunk(scores)
    means, variances = scores.mean(axis=0), scores.var(axis=0, ddof=1)
    tau2, m, s2 = means.var(ddof=1), variances.mean(), variances.var(ddof=1)
    shape, scale = (2 * s2 + m**2) / s2, (m * s2 + m**3) / s2
    posterior_mean = (9 * tau2 * means + variance * means.mean()) / (9 * tau2 + variance)
    squares = ((scores - location) ** 2).sum(axis=0)
    assert location == pytest.approx(posterior_mean, rel=1e-4)
    assert variance == pytest.approx((scale + squares / 2) / (9 / 2 + shape - 1), rel=1e-4)


def test_a_new_scanner_is_refused_left_or_adapted_to_as_asked():
    training = cohort(0, (0.4, 0.4), 150)
    values, _, names = cohort(1, [0.4], 150, ["C"])
    with pytest.raises(SonoselectError, match='no training scan has the scanner "c"; they have a'):
        harmonised(Combat(), training, values, names)
    with pytest.raises(SonoselectError, match="150 scans have no scanner"):
        harmonised(Combat(unknown="adapt"), training, values, [None] * 150)
    assert np.array_equal(harmonised(Combat(unknown="unchanged"), training, values, names), values)

    adapted = harmonised(Combat(unknown="adapt"), training, values, names)
    at_home = harmonised(Combat(), training, training[0], training[2])
    assert adapted.mean(axis=0) == pytest.approx(at_home.mean(axis=0))
    assert adapted.std(axis=0) == pytest.approx(at_home.std(axis=0))
    with pytest.raises(SonoselectError, match="takes 20 of its scans at once, and got 3"):
        harmonised(Combat(unknown="adapt"), training, values[:3], names[:3])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_it_leaves_alone_what_it_cannot_or_should_not_estimate():
    values, labels, names = cohort(0, count=40)
    values[:, 4], values[:, 5], values[:40, 6] = 3, values[:, 5] > 0, 0
    names[-2:] = "R"
    training = values, labels, names
    result = harmonised(Combat(), training, values, [f" {name.lower()}" for name in names])
    assert np.isfinite(result).all()
    assert np.array_equal(result[:, 4:6], values[:, 4:6])
    assert np.array_equal(result[-2:], values[-2:])
    assert (result[:-2, 0] != values[:-2, 0]).all()
    assert np.array_equal(harmonised(Combat(skip=["given"]), training, values, names), values)


def test_a_scanner_for_each_class_is_refused():
    values, labels, names = cohort(0, (0, 1), 20)
    with pytest.raises(SonoselectError, match="the batch gives the class away"):
        fit(Combat(), scans_of(values, names.tolist()), labels)
