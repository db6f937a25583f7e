"""A linear head on pooled activations, which needs no TensorFlow."""

import numpy as np

from sonoselect import Array, Context, Floats, Ints

# From strong to weak. Relaxing the penalty step by step does what further epochs would.
STRENGTHS = np.logspace(-5, 0, 11)
Head = dict[str, Array]


def fit_head(activations: Array, targets: Ints, width: int, context: Context) -> Head:
    """Logistic regression, with the L2 penalty that does best on held-out training patients."""
    from sklearn.linear_model import LogisticRegression

    mean, scale = activations.mean(axis=0), activations.std(axis=0) + np.float32(1e-6)
    scaled = (activations - mean) / scale
    regression = LogisticRegression(warm_start=True, max_iter=500, tol=1e-3)

    def fit(rows: Ints | slice, strength: float) -> Head:
        counts = np.bincount(targets[rows], minlength=width)
        weights, bias = np.zeros((len(mean), width)), np.log((counts + 0.5) / (counts.sum() + 1))
        if len(seen := np.flatnonzero(counts)) > 1:
            regression.set_params(C=strength).fit(scaled[rows], targets[rows])
            columns = seen[-len(regression.intercept_) :]  # Two classes share one row.
            bias[seen] = 0
            weights[:, columns], bias[columns] = regression.coef_.T, regression.intercept_
        weights /= scale[:, None]
        return {"weights": weights, "bias": bias - mean @ weights}

    (trained, held), precise = context.holdout(), activations.astype(float)
    held_losses: list[float] = []
    for step, strength in enumerate(STRENGTHS, 1):
        losses = -head_scores(fit(trained, strength), precise)[np.arange(len(targets)), targets]
        held_losses.append(losses[held].mean())
        context.report(step, loss=losses[trained].mean(), validation_loss=held_losses[-1])
        if step - 1 - np.argmin(held_losses) >= 2:
            break
    regression.set_params(warm_start=False)
    return fit(slice(None), STRENGTHS[np.argmin(held_losses)])


def head_scores(head: Head, activations: Array) -> Floats:
    """Log-probabilities, scans x targets."""
    logits = activations @ head["weights"] + head["bias"]
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), float)
