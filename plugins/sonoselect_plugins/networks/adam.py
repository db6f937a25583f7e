"""Keras's Adam on TensorFlow's fused kernel: one node for each variable instead of thirty."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sonoselect import Floats
from sonoselect_plugins.networks.runtime import tensorflow

BETAS, EPSILON = (0.9, 0.999), 1e-7


class Adam:
    """Each variable has a learning rate of its own. `state` is all that a checkpoint needs."""

    def __init__(self, variables: Sequence[Any]) -> None:
        _, keras = tensorflow()

        def zeros(shape: Sequence[int]) -> Any:
            return keras.Variable("zeros", shape, "float32", trainable=False)

        self._steps, self._rates = zeros(()), zeros((len(variables),))
        self._slots = [(each, zeros(each.shape), zeros(each.shape)) for each in variables]
        moments = [moment for _, *both in self._slots for moment in both]
        self.state = [self._steps, self._rates, *moments]

    def reset(self, rates: Floats) -> None:
        for variable in self.state:
            variable.assign(np.zeros(variable.shape, np.float32))
        self._rates.assign(rates)

    def apply(self, gradients: Sequence[Any], pace: Any = 1.0) -> None:
        """One step, at `pace` times each variable's rate."""
        tf, _ = tensorflow()
        steps = self._steps.value.assign_add(1)
        beta1, beta2, epsilon = map(tf.constant, (*BETAS, EPSILON))
        shared = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        shared |= {"beta1_power": beta1**steps, "beta2_power": beta2**steps}
        rates = tf.unstack(self._rates.value * pace)
        for slot, rate, grad in zip(self._slots, rates, gradients, strict=True):
            var, m, v = (each.value.handle for each in slot)
            tf.raw_ops.ResourceApplyAdam(var=var, m=m, v=v, lr=rate, grad=grad, **shared)
