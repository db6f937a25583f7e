"""The Muon optimiser: momentum, made orthogonal for matrices. It suits very short training."""

import numpy as np

from sonoselect import Array

RATE, DECAY, MOMENTUM = 0.02, 0.05, 0.9
BIAS_RATE, SQUARE_MOMENTUM = 3e-3, 0.99
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 4


class Muon:
    """Changes `weights` in place. Biases follow Adam."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self._weights, self._steps = weights, 0
        self._means = {name: np.zeros_like(each) for name, each in weights.items()}
        self._squares = {name: np.zeros_like(each) for name, each in weights.items()}

    def step(self, gradients: dict[str, Array], pace: float) -> None:
        """One step, at `pace` times the learning rates."""
        self._steps += 1
        for name, gradient in gradients.items():
            weight, mean, square = self._weights[name], self._means[name], self._squares[name]
            mean += (1 - MOMENTUM) * (gradient - mean)
            if weight.ndim == 2:
                ahead = MOMENTUM * mean + (1 - MOMENTUM) * gradient
                weight -= pace * RATE * (_orthogonal(ahead) + DECAY * weight)
            else:
                square += (1 - SQUARE_MOMENTUM) * (gradient**2 - square)
                size = np.sqrt(square / (1 - SQUARE_MOMENTUM**self._steps)) + 1e-8
                weight -= pace * BIAS_RATE * mean / (1 - MOMENTUM**self._steps) / size


def _orthogonal(matrix: Array) -> Array:
    """The matrix with its singular values moved near to 1. It is quickest for tall ones."""
    a, b, c = NEWTON_SCHULZ
    x = matrix / (np.linalg.norm(matrix) + 1e-9)
    for _ in range(ITERATIONS):
        gram = x.T @ x
        x = a * x + x @ (b * gram + c * gram @ gram)
    return np.asarray(x)
