import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from sonoselect.pipeline.plain_states import pack_plain, unpack_plain
from sonoselect_plugins.selectors.stacking import Stacking, log_odds


@pytest.mark.parametrize(("classes", "seen"), [(2, [0, 1]), (3, [0, 1, 2]), (3, [0, 2])])
def test_plain_arrays_answer_as_scikit_learn_does(classes, seen):
    rng = np.random.default_rng(0)
    probabilities, labels = rng.dirichlet(np.ones(classes), (60, 2)), rng.choice(seen, 60)
    model = unpack_plain(pack_plain(Stacking().fit(None, probabilities, labels, None)))
    blend, inputs = Stacking().select(model, None, probabilities), log_odds(probabilities)
    expected = LogisticRegression(max_iter=1000).fit(inputs, labels).predict_proba(inputs)
    assert blend.probabilities[:, seen] == pytest.approx(expected, abs=1e-12)
