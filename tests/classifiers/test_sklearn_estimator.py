import sys
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import logit
from sklearn import model_selection
from sklearn.gaussian_process import GaussianProcessClassifier, kernels
from sklearn.svm import SVC

from sonoselect import Context, Features, malignancy_auc
from sonoselect.pipeline.states import pack, unpack
from sonoselect_plugins.classifiers.sklearn_estimator import Sklearn

ROWS = 90


def data(classes=2, seed=0):
    """A tiny feature that tells the class, beside a huge one that does not."""
    rng, groups = np.random.default_rng(seed), np.arange(ROWS) // 2
    labels = groups % classes
    values = np.c_[(labels + rng.normal(0, 0.2, ROWS)) / 1e3, rng.normal(0, 1e4, ROWS)]
    scans = SimpleNamespace(features=lambda *_: Features(("signal", "noise"), values))
    names = ("normal", "benign", "malignant")[-classes:]
    return scans, labels, Context(classes=names, groups=groups, strata=labels, birads=())


def named(estimator, scaling=None, **parameters):
    return Sklearn(estimator=estimator, parameters=parameters, scaling=scaling, features=["shape"])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"estimator": "RandomForestClassifier", "n_estimators": 10},
        {"estimator": "sklearn.neighbors.KNeighborsClassifier"},
        {"estimator": "SVC", "class_weight": {"0": 1, "1": 2}},
        {"estimator": "SVC", "scaling": "rank"},
        {"estimator": "LinearSVC", "scaling": "robust"},
        {"estimator": "RidgeClassifierCV"},
        {"estimator": "MultinomialNB"},
        {"estimator": "GaussianNB", "scaling": "none", "var_smoothing": 0},
        {"estimator": "MLPClassifier", "hidden_layer_sizes": [4], "solver": "lbfgs", "alpha": 1},
        {"estimator": "StackingClassifier", "estimators": ["SVC", {"estimator": "GaussianNB"}]},
    ],
    ids=lambda options: options["estimator"],
)
def test_it_learns_and_saves_with_skops(options, classes):
    classifier = named(**options)
    model = classifier.fit(*data(classes))
    scans, labels, _ = data(classes, seed=1)
    probabilities = classifier.predict_proba(model, scans)
    assert probabilities.shape == (ROWS, classes)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert malignancy_auc(probabilities, labels) > 0.85

    assert np.array_equal(classifier.predict_proba(unpack(pack(model)), scans), probabilities)


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        *(("KNeighborsClassifier", {"metric": m}) for m in ("canberra", "braycurtis", "cosine")),
        ("TunedThresholdClassifierCV", {"estimator": "LogisticRegression"}),
        ("TunedThresholdClassifierCV", {"estimator": "GaussianNB", "scoring": "f1", "cv": 2}),
        ("FixedThresholdClassifier", {"estimator": "GaussianNB"}),
    ],
    ids=str,
)
def test_other_metrics_and_tuned_thresholds_are_saved(estimator, parameters):
    classifier = Sklearn(estimator=estimator, parameters=parameters, features=["x"])
    scans = data(seed=1)[0]
    model = classifier.fit(*data())
    before, after = (classifier.predict_proba(each, scans) for each in (model, unpack(pack(model))))
    assert np.array_equal(before, after)


def test_a_plugins_own_search_is_saved_with_its_kernel_scorer_and_splitter():
    scans, labels, context = data()
    values = scans.features().values * [1e3, 1e-4]
    kernel = kernels.Matern() + kernels.DotProduct() ** 2 * kernels.WhiteKernel()
    search = model_selection.GridSearchCV(
        GaussianProcessClassifier(optimizer=None),
        {"kernel": [kernel, kernels.RationalQuadratic()]},
        scoring="d2_brier_score",
        cv=model_selection.StratifiedGroupKFold(2),
    ).fit(values, labels, groups=context.groups)
    assert np.array_equal(unpack(pack(search)).predict_proba(values), search.predict_proba(values))


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        *((name, {}) for name in ("LogisticRegression", "LinearSVC", "RidgeClassifier")),
        ("LinearDiscriminantAnalysis", {}),
        ("SVC", {"kernel": "linear"}),
        ("TunedThresholdClassifierCV", {"estimator": "LogisticRegression"}),
    ],
    ids=str,
)
def test_a_coefficient_is_the_log_odds_ratio_of_one_standard_deviation(estimator, parameters):
    classifier = Sklearn(estimator=estimator, parameters=parameters, features=["x"])
    scans, labels, context = data()
    model, values = classifier.fit(scans, labels, context), scans.features().values
    probes = values.mean(axis=0) + 0.1 * np.vstack([[0, 0], np.diag(values.std(axis=0))])
    base, *moved = logit(classifier.predict_features(model, probes)[:, 1])
    assert classifier.coefficients(model) == pytest.approx((moved - base) / 0.1, rel=1e-5)


def test_the_seed_reaches_a_nested_classifier():
    tree = {"estimator": "ExtraTreeClassifier", "parameters": {"max_depth": 2}}
    classifier = Sklearn(
        estimator="OneVsOneClassifier", parameters={"estimator": tree}, features=["x"]
    )
    scans, labels, context = data()
    first, second = (classifier.fit(scans, labels, context) for _ in range(2))
    assert first.estimator[-1].estimator.max_depth == 2
    assert first.estimator[-1].estimator.random_state == context.seed
    assert np.array_equal(*(classifier.predict_proba(model, scans) for model in (first, second)))


def test_inner_folds_keep_patients_whole():
    context = data()[2]
    calibrated = named("SVC").estimator(context)
    assert isinstance(calibrated.estimator[-1], SVC)
    tuned = named("LogisticRegressionCV", cv=3).estimator(context)[-1]
    assert (len(calibrated.cv), len(tuned.cv)) == (5, 3)
    for train, held in [*calibrated.cv, *tuned.cv]:
        assert not set(context.groups[train]) & set(context.groups[held])


def test_only_a_linear_model_has_coefficients():
    linear, forest = named("LogisticRegression"), named("ExtraTreesClassifier", n_estimators=2)
    signal, noise = linear.coefficients(linear.fit(*data()))
    assert signal > 5 * abs(noise)
    assert forest.coefficients(forest.fit(*data())) is None
    assert named("SVC").coefficients(named("SVC").fit(*data())) is None


def test_its_options_survive_being_written_out():
    written = named("SVC", C=3).model_dump(mode="json")
    assert written["estimator"] == "SVC"
    assert Sklearn.model_validate(written) == named("SVC", C=3)


@pytest.mark.parametrize(
    ("estimator", "parameters", "message"),
    [
        ("RandomForest", {}, 'Did you mean "RandomForestClassifier"'),
        ("sklearn.tree.SVC", {}, 'Did you mean "SVC"'),
        ("LinearRegression", {}, 'no classifier "LinearRegression"'),
        ("RandomForestClassifier", {"n_estimator": 3}, 'Did you mean "n_estimators"'),
        ("SVC", {"kernel": "rfb"}, "'kernel' parameter of SVC must be"),
        ("SVC", {"class_weight": {"malignant": 2}}, "by number"),
        ("LogisticRegressionCV", {"cv": "five"}, "number of folds"),
        ("VotingClassifier", {}, 'needs the parameter "estimators"'),
        ("BaggingClassifier", {"estimator": "SCV"}, 'no classifier "SCV"'),
        ("BaggingClassifier", {"estimator": {"estimator": "SVC", "C": 1}}, "Give a name, or"),
    ],
)
def test_mistakes_are_named_at_validation(estimator, parameters, message):
    with pytest.raises(ValidationError, match=message):
        Sklearn(estimator=estimator, parameters=parameters, features=["shape"])


def test_no_other_package_is_imported(tmp_path, monkeypatch):
    (tmp_path / "home_made.py").write_text("from sklearn.svm import SVC\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValidationError, match="scikit-learn has no classifier"):
        named("home_made.SVC")
    assert "home_made" not in sys.modules
