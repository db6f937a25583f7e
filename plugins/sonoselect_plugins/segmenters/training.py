"""Training the two decoders: one finds the lesion in the frame, one traces it in a crop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sonoselect import Array, Floats, Scans
from sonoselect_plugins.networks.decoder import CELLS, Decoder, Weights, initial_weights, to_patches
from sonoselect_plugins.networks.muon import Muon
from sonoselect_plugins.segmenters.boxes import box_of, coverage, sides
from sonoselect_plugins.segmenters.tokens import Tokens

BATCH, WARM_UP_STEPS, REPORTS = 8, 20, 10
SPLICED_SHARE, BOXED_SHARE = 0.5, 0.35
LOOSEST_BOX = 0.12  # Of its sides, on each side.
BOX_LEVEL = 100

Example = tuple[Array, Array]  # Tokens, and the lesion's share of each cell.


@dataclass(frozen=True, eq=False)
class Examples:
    """Views of the training scans, each as the scans that give its tokens and its targets.

    The tokens stay in the feature store, and are not copied.
    """

    views: Sequence[tuple[Scans, Scans]]
    tokens: Tokens

    def prefetch(self) -> None:
        for images, masks in self.views:
            if images is masks:
                images.prefetch(self.tokens, self.tokens.targets())
            images.prefetch(self.tokens)
            masks.prefetch(self.tokens.targets())

    def __len__(self) -> int:
        return len(self.views) * len(self.views[0][0])

    def shuffled(self, rng: np.random.Generator) -> Iterator[Example]:
        """One epoch after another."""
        targets = self.tokens.targets()
        while True:
            for index in rng.permutation(len(self)):
                row, view = divmod(index, len(self.views))
                image, mask = (scans.take([row]) for scans in self.views[view])
                yield image.tensor(self.tokens)[0], mask.tensor(targets)[0] / np.float32(255)


def finding_examples(frames: Examples, rng: np.random.Generator) -> Iterator[Example]:
    """Mirrored at random, and with the tissue beside the lesion often from another scan."""
    donors = frames.shuffled(rng)
    for tokens, target in frames.shuffled(rng):
        if rng.random() < SPLICED_SHARE:
            other_tokens, other_target = next(donors)
            occupied = (target + other_target).reshape(len(target), -1, CELLS).any(axis=(0, 2))
            free = np.convolve(occupied, [1, 1, 1], "same") == 0
            tokens = np.where(free[:, None], other_tokens, tokens)
        yield (tokens[:, ::-1], target[:, ::-1]) if rng.random() < 0.5 else (tokens, target)


def tracing_examples(crops: Examples, rng: np.random.Generator) -> Iterator[Example]:
    """Some come with a box, as a reader might have drawn it: tight, or somewhat loose."""
    for tokens, target in crops.shuffled(rng):
        box = None
        if rng.random() < BOXED_SHARE:
            box = box_of(target >= target.max() / 2)
            if rng.random() < 0.25:
                box += rng.uniform(0, LOOSEST_BOX, 4) * np.concatenate([-sides(box), sides(box)])
        yield with_box(tokens, box), target


def with_box(tokens: Array, box: Floats | None) -> Array:
    """The tokens with further channels: positive inside the box (in cells), negative outside."""
    size = len(tokens) * CELLS
    cells = np.zeros((size, size)) if box is None else BOX_LEVEL * (2 * coverage(box, size) - 1)
    return np.concatenate([tokens, to_patches(cells[None])[0].astype(np.int8)], axis=2)


def train_decoder(
    examples: Iterator[Example],
    steps: int,
    rng: np.random.Generator,
    report: Callable[[int, float], None],
) -> Weights:
    """Minimises cross-entropy minus soft Dice. `report` gets the mean soft Dice now and then."""
    from scipy.special import expit

    sample = np.stack([next(examples)[0] for _ in range(8 * BATCH)]).astype(np.float32)
    mean, deviation = sample.mean(axis=(0, 1, 2)), sample.std(axis=(0, 1, 2))[:, None] + 1
    weights = initial_weights(len(mean), rng)
    optimiser, scores = Muon(weights), []

    def on_raw_tokens() -> Weights:
        """Standardising the first layer's weights is far less work than standardising tokens."""
        first = weights["input"] / deviation
        return weights | {"input": first, "input_bias": weights["input_bias"] - mean @ first}

    for step in range(steps):
        tokens, targets = map(np.stack, zip(*(next(examples) for _ in range(BATCH)), strict=True))
        decoder = Decoder(on_raw_tokens())
        dice, slope = soft_dice_and_slope(expit(decoder.forward(tokens)), targets)
        gradients = decoder.backward(slope)
        gradients["input"] -= np.outer(mean, gradients["input_bias"])
        gradients["input"] /= deviation
        optimiser.step(gradients, pace=min((step + 1) / WARM_UP_STEPS, 1 - step / steps))
        scores.append(dice)
        if (done := (step + 1) * REPORTS // steps) > step * REPORTS // steps:
            report(done, float(np.mean(scores)))
            scores.clear()
    return on_raw_tokens()


def soft_dice_and_slope(probabilities: Array, targets: Array) -> tuple[float, Array]:
    """The mean soft Dice, and the gradient of the loss by each logit."""
    total = (probabilities + targets).sum(axis=(1, 2), keepdims=True) + 1
    dice = (2 * (probabilities * targets).sum(axis=(1, 2), keepdims=True) + 1) / total
    of_dice = (2 * targets - dice) / total * probabilities * (1 - probabilities)
    of_cross_entropy = (probabilities - targets) / targets[0].size
    return float(dice.mean()), (of_cross_entropy - of_dice) / len(targets)
