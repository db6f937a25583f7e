import numpy as np
import pytest

from sonoselect_plugins.networks.adam import Adam
from sonoselect_plugins.networks.runtime import tensorflow

pytestmark = pytest.mark.xdist_group("networks")


def test_it_takes_the_steps_of_keras_s_adam_also_after_a_reset():
    tf, keras = tensorflow()
    rng, shapes, rates = np.random.default_rng(0), [(3, 4), (5,)], [0.1, 0.01]
    ours = [keras.Variable(rng.normal(size=shape), dtype="float32") for shape in shapes]
    theirs = [keras.Variable(each.numpy()) for each in ours]
    step = tf.function((adam := Adam(ours)).apply, autograph=False)
    for _ in range(2):
        adam.reset(np.array(rates))
        optimizers = [keras.optimizers.Adam(rate) for rate in rates]
        for _ in range(5):
            gradients = [tf.constant(rng.normal(size=shape), tf.float32) for shape in shapes]
            step(gradients)
            for optimizer, gradient, variable in zip(optimizers, gradients, theirs, strict=True):
                optimizer.apply([gradient], [variable])
        for mine, expected in zip(ours, theirs, strict=True):
            assert mine.numpy() == pytest.approx(expected.numpy(), abs=1e-5)
