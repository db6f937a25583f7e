"""The baseline and dynamic selectors: by hand, against plain loops, and on a planted truth."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest

from sonoselect import Context, Sample, Scans, Selector, extractor, make_scans
from sonoselect.io.documents import read_toml
from sonoselect.pipeline.outputs import select
from sonoselect.registry.catalogue import Registry

DYNAMIC = ("ola", "lca", "mcb", "knora-u", "knora-e", "meta-des")
ALL = ("best-single", "random", "mean", "most-confident", "stacking", *DYNAMIC)
CHOOSERS = ("best-single", "random", "most-confident", "ola", "lca", "mcb")
EVERY_SPACE = [(name, {}) for name in ALL] + [(name, {"features": ["place"]}) for name in DYNAMIC]

registry = cache(Registry)


@extractor(needs_mask=False)
def place(scan):
    return scan.extras["place"]


@dataclass
class Batch:
    probabilities: np.ndarray
    labels: np.ndarray
    places: np.ndarray
    scans: Scans

    def take(self, rows):
        rows = np.asarray(rows)
        arrays = (self.probabilities, self.labels, self.places)
        return Batch(*(array[rows] for array in arrays), self.scans.take(rows))


def batch(probabilities, labels=None, places=None):
    """Two-dimensional `probabilities` are those of malignancy."""
    probabilities = np.array(probabilities, float)
    if probabilities.ndim == 2:
        probabilities = np.stack([1 - probabilities, probabilities], axis=2)
    rows = np.arange(len(probabilities))
    places = np.array(rows if places is None else places, float).reshape(len(rows), -1)
    image = np.eye(8, dtype=np.uint8)
    samples = [Sample(name="scan", image=image, extras={"place": row}) for row in places]
    scans = make_scans(samples, {"place": place()})
    return Batch(probabilities, np.array(0 * rows if labels is None else labels), places, scans)


@cache
def drawn(seed, count, classifiers, classes):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    odds = np.exp(rng.normal(size=(count, classifiers, classes)) + np.eye(classes)[labels, None])
    places = rng.normal(size=(count, 3)) * [1, 100, 0.01]
    return batch(odds / odds.sum(axis=2, keepdims=True), labels, places)


def fit(name, known, groups=None, seed=0, **options):
    selector = registry().find(Selector, name)(**options)
    context = Context(
        classes=("normal", "benign", "malignant")[-known.probabilities.shape[2] :],
        groups=np.arange(len(known.labels)) if groups is None else groups,
        strata=known.labels,
        birads=(None,) * len(known.labels),
        seed=seed,
    )
    return selector, selector.fit(known.scans, known.probabilities, known.labels, context)


def ask(fitted, new):
    return select(*fitted, new.scans, new.probabilities)


def answer(name, known, new, **options):
    return ask(fit(name, known, **options), new)


# Nearest first. Right (+) or wrong (-):  A + + - - -,  B - + + + +,  C + - + - +.
LINE = batch(
    [[0.9, 0.1, 0.9], [0.9, 0.9, 0.1], [0.9, 0.1, 0.1], [0.9, 0.1, 0.9], [0.9, 0.1, 0.1]],
    labels=[1, 1, 0, 0, 0],
)
QUERY = batch([[0.8, 0.3, 0.6]], places=[-1])


@pytest.mark.parametrize(
    ("name", "options", "choice"),
    [
        ("ola", {}, 1),  # 2, 4 and 3 hits.
        ("ola", {"k": 2}, 0),
        ("ola", {"k": 3}, 0),  # 2 each.
        ("ola", {"k": 3, "ties": "most-accurate"}, 1),
        ("lca", {}, 0),  # 2/2, 3/3 and 1/2.
        ("lca", {"measure": "precision"}, 1),  # 2/5, 3/4 and 1/2.
        ("mcb", {}, 0),  # Only the first and fourth drew the same votes: 1/2 each.
        ("mcb", {"similarity": 0.5}, 1),  # All but the second: 1/4, 3/4 and 3/4.
    ],
)
def test_choices_by_hand(name, options, choice):
    assert answer(name, LINE, QUERY, features=["place"], **options).choice == [choice]


@pytest.mark.parametrize(
    ("name", "options", "weights", "malignant"),
    [
        ("knora-u", {}, [2 / 9, 4 / 9, 3 / 9], 4.6 / 9),
        ("knora-u", {"voting": "hard"}, [2 / 9, 4 / 9, 3 / 9], 5 / 9),
        ("knora-e", {}, [1, 0, 0], 0.8),
        ("knora-e", {"k": 1}, [0.5, 0, 0.5], 0.7),
        ("mcb", {"similarity": 0.5, "margin": 0.1}, [1 / 3] * 3, 1.7 / 3),  # B ties with C.
    ],
)
def test_blends_by_hand(name, options, weights, malignant):
    output = answer(name, LINE, QUERY, features=["place"], **options)
    assert output.weights[0] == pytest.approx(weights)
    assert output.probabilities[0, 1] == pytest.approx(malignant)


def test_mcb_believes_one_classifier_once_it_leads_by_the_margin():
    known, new = (replace(b, probabilities=b.probabilities[:, :2]) for b in (LINE, QUERY))
    lead = {"features": ["place"]}  # All but the second: 1/4 against 3/4.
    assert answer("mcb", known, new, margin=0.5, **lead).weights.tolist() == [[0, 1]]
    assert answer("mcb", known, new, margin=0.51, **lead).weights.tolist() == [[0.5, 0.5]]


def test_unanimous_scans_are_searched_only_on_request():
    new, near = batch([[0.9, 0.6, 0.6]], places=[-1]), {"features": ["place"], "k": 2}
    assert answer("ola", LINE, new, **near).choice == [1]
    assert answer("ola", LINE, new, search="all", **near).choice == [0]
    assert answer("knora-e", LINE, new, **near).probabilities[0, 1] == pytest.approx(0.7)
    assert answer("knora-e", LINE, new, search="all", **near).probabilities[0, 1] == 0.9


def test_baselines_by_hand():
    # The first is right more often, but the second ranks the scans perfectly.
    known = batch([[0.1, 0.6], [0.2, 0.7], [0.1, 0.8], [0.9, 0.9]], labels=[0, 0, 1, 1])
    new = batch([[0.1, 0.7], [0.6, 0.8]])
    assert answer("best-single", known, new).choice.tolist() == [1, 1]
    assert answer("most-confident", known, new).choice.tolist() == [0, 1]
    assert answer("mean", known, new).probabilities[:, 1] == pytest.approx([0.4, 0.7])


def test_random_is_even_and_follows_the_seed_but_not_the_last_digits():
    scans = drawn(0, 900, 3, 2)
    first, second = (answer("random", scans, scans, seed=seed).choice for seed in (0, 1))
    assert np.bincount(first) / 900 == pytest.approx([1 / 3] * 3, abs=0.05)
    assert (first == second).mean() == pytest.approx(1 / 3, abs=0.05)
    nudged = replace(scans, probabilities=scans.probabilities + 1e-13)
    np.testing.assert_array_equal(answer("random", scans, nudged).choice, first)


def test_stacking_recovers_the_true_blend():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(3000, 3))
    truth = 1 / (1 + np.exp(-logits @ [2, -1, 0]))
    scans = batch(1 / (1 + np.exp(-logits)), (rng.random(3000) < truth).astype(int))
    assert abs(answer("stacking", scans, scans).probabilities[:, 1] - truth).mean() < 0.02


def by_distance(points, query):
    return sorted(range(len(points)), key=lambda row: np.linalg.norm(points[row] - query))


def spaces(known, new, features):
    if not features:
        return (each.probabilities.reshape(len(each.labels), -1) for each in (known, new))
    return (each.places / known.places.std(axis=0) for each in (known, new))


def plain_competence(name, votes, region):
    """`region` has a (label, votes) pair for each neighbour, nearest first."""

    def accuracy(c, pairs):
        return sum(said[c] == label for label, said in pairs) / max(len(pairs), 1)

    pool = range(len(votes))
    if name == "lca":
        return [accuracy(c, [pair for pair in region if pair[0] == votes[c]]) for c in pool]
    if name == "mcb":
        region = [pair for pair in region if np.mean(pair[1] == votes) > 0.7] or region
    if name == "knora-e":
        while region and all(accuracy(c, region) < 1 for c in pool):
            region = region[:-1]
        return [accuracy(c, region) == 1 for c in pool]
    return [accuracy(c, region) for c in pool]


def shares(values):
    values = np.array(values if any(values) else np.ones(len(values)), float)
    return values / values.sum()


@pytest.mark.parametrize("name", DYNAMIC[:-1])
@pytest.mark.parametrize("features", [[], ["place"]])
@pytest.mark.parametrize(("classifiers", "classes", "k"), [(2, 2, 7), (5, 2, 3), (4, 3, 7)])
def test_agrees_with_a_loop_over_scans(name, features, classifiers, classes, k):
    known, new = drawn(1, 60, classifiers, classes), drawn(2, 40, classifiers, classes)
    output = answer(name, known, new, features=features, k=k, search="all")
    points, queries = spaces(known, new, features)
    for row, query in enumerate(queries):
        near = by_distance(points, query)[:k]
        region = [(known.labels[n], known.probabilities[n].argmax(axis=1)) for n in near]
        expected = plain_competence(name, new.probabilities[row].argmax(axis=1), region)
        if name in CHOOSERS:
            assert output.choice[row] == np.argmax(expected)
        else:
            assert output.weights[row] == pytest.approx(shares(expected))


@pytest.mark.parametrize("features", [[], ["place"]])
@pytest.mark.parametrize(
    ("classifiers", "classes", "k", "consensus"), [(2, 2, 7, 1), (4, 3, 3, 1), (5, 2, 7, 0.7)]
)
def test_meta_des_agrees_with_a_loop_and_scikit_learn(features, classifiers, classes, k, consensus):
    from sklearn.naive_bayes import MultinomialNB

    known, new = drawn(1, 60, classifiers, classes), drawn(2, 40, classifiers, classes)
    groups, votes = np.arange(60) // 2, known.probabilities.argmax(axis=2)
    hits = votes == known.labels[:, None]
    points, queries = spaces(known, new, features)

    def clues(query, probabilities, group=None):
        near, alike = (
            [row for row in by_distance(*space) if groups[row] != group]
            for space in ((points, query), (known.probabilities, probabilities))
        )
        for c in range(classifiers):
            record = hits[near[:k], c]
            support = [known.probabilities[row, c, known.labels[row]] for row in near[:k]]
            values = [*record, *support, record.mean(), *hits[alike[:5], c], max(probabilities[c])]
            yield [int(10 * value) for value in values]

    rows = [row for row in range(60) if np.bincount(votes[row]).max() / classifiers <= consensus]
    table = [c for row in rows for c in clues(points[row], known.probabilities[row], groups[row])]
    judge = MultinomialNB().fit(table, hits[rows].ravel())
    expected = [
        shares(judge.predict(list(clues(*scan))))
        for scan in zip(queries, new.probabilities, strict=True)
    ]
    options = {"features": features, "k": k, "consensus": consensus, "search": "all"}
    output = answer("meta-des", known, new, groups=groups, **options)
    np.testing.assert_allclose(output.weights, expected)
    assert (output.weights == 0).any()


@pytest.mark.parametrize(("name", "options"), EVERY_SPACE)
@pytest.mark.parametrize(("classifiers", "classes"), [(2, 2), (4, 3)])
def test_a_scan_gets_the_same_answer_in_any_batch(name, options, classifiers, classes):
    fitted = fit(name, drawn(1, 60, classifiers, classes), **options)
    new = drawn(2, 40, classifiers, classes)
    whole = ask(fitted, new)
    assert (whole.choice is not None) == (name in CHOOSERS)
    for rows in (np.arange(40)[::-3], [0], [1], [5, 5]):
        part = ask(fitted, new.take(rows))
        np.testing.assert_allclose(part.probabilities, whole.probabilities[rows], atol=1e-14)


@pytest.mark.parametrize(("name", "options"), EVERY_SPACE)
@pytest.mark.parametrize("groups", [[0], [0, 0, 0], [0, 1], [0, 0, 1, 2]])
@pytest.mark.filterwarnings("error")
def test_tiny_training_sets_give_probabilities(name, options, groups):
    known = drawn(1, 60, 4, 3).take(range(len(groups)))
    certain = batch(np.eye(3)[[[0, 1, 2, 2]]], places=[[1e200, 0, 0]])
    for new in (drawn(2, 40, 4, 3), certain):
        output = answer(name, known, new, groups=np.array(groups), **options)
        assert output.probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("name", DYNAMIC)
def test_units_and_constant_columns_do_not_move_neighbours(name):
    known, new = drawn(1, 60, 4, 3), drawn(2, 40, 4, 3)
    changed = [
        batch(
            b.probabilities, b.labels, np.c_[b.places * [1e6, 1e-6, 1] + 3, [extra] * len(b.labels)]
        )
        for b, extra in ((known, 0.1), (new, 7.0))
    ]
    np.testing.assert_array_equal(
        answer(name, *changed, features=["place"]).probabilities,
        answer(name, known, new, features=["place"]).probabilities,
    )


@pytest.mark.parametrize("name", DYNAMIC)
def test_finds_where_each_classifier_is_the_expert(name):
    rng = np.random.default_rng(0)
    places, labels = rng.uniform(-1, 1, size=600), rng.integers(2, size=600)
    expert = np.c_[places < 0, places >= 0]
    right = expert | (rng.random((600, 2)) < 0.2)
    sure = rng.uniform(0.55, 0.95, size=(600, 2))
    scans = batch(np.where(right == labels[:, None], sure, 1 - sure), labels, places)
    known, new = scans.take(range(400)), scans.take(range(400, 600))

    def accuracy(name, **options):
        return (
            answer(name, known, new, **options).probabilities.argmax(axis=1) == new.labels
        ).mean()

    assert accuracy("best-single") < 0.7
    assert accuracy(name, features=["place"], k=15) > 0.9


def is_plain(value):
    if isinstance(value, dict | list | tuple):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    return isinstance(value, str | int | float | None) or value.__module__.startswith("sklearn.")


@pytest.mark.parametrize(("name", "options"), EVERY_SPACE)
def test_models_are_plain_data(name, options):
    assert is_plain(fit(name, drawn(1, 60, 4, 3), **options)[1])


def test_the_compare_preset_runs_each_selector_under_its_own_name():
    selectors = read_toml(registry().presets["compare"])["selectors"]
    assert set(selectors) >= {*ALL, "efficientnetv2m"}
    for name, options in selectors.items():
        assert registry().find(Selector, name)(**options).name == name
