"""Fine-tuning with early stopping, checkpointed by epoch."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from sonoselect import Array, Context, Extractor, Floats, Heatmap, Ints, Scans, SonoselectError
from sonoselect_plugins.networks.cam import class_map
from sonoselect_plugins.networks.catalogue import Network
from sonoselect_plugins.networks.framing import Augment, Mirror, NetworkOptions
from sonoselect_plugins.networks.frozen import Activations
from sonoselect_plugins.networks.tuning import Design, Tunable, Weights, joined, tunable

SCANS_AT_ONCE = 64
Start = Callable[[Tunable, Ints], float]
"""Sets a network's first weights from these training rows, and returns its loss on them."""


class TrainingOptions(NetworkOptions):
    """Options of everything that fine-tunes a network."""

    learning_rate: float = Field(1e-4, gt=0)
    """Adam's."""
    pretrained_share: float = Field(1, gt=0, le=1)
    """The share of that rate at which pretrained layers learn."""
    schedule: Literal["constant", "cosine"] = "constant"
    """With "cosine", the rate rises through the first epoch and falls to 0 by the last."""
    epochs: int = Field(12, ge=1)
    """The most that are run."""
    patience: int = Field(2, ge=1)
    """Stop after this many epochs with no lower loss on held-out training patients."""
    batch_size: int = Field(16, ge=1)
    """Scans in each step."""
    copies: int = Field(0, ge=0, le=20)
    """Augmented copies of each scan. With all layers tuned, any above 0 means one each epoch."""
    shift: float = Field(0, ge=0, le=0.5)
    """In training, cached activations roll sideways by up to this share, and half as far down."""

    def frozen_part(self, network: Network, start: str | None) -> list[Extractor]:
        """The extractor of the stage at which tuning starts; none if every layer is tuned."""
        return [] if start is None else [Activations.of(self, network, start, pooled=False)]

    def pace(self, epochs_done: float) -> float:
        """The share of the learning rate at this point of training."""
        if self.schedule == "constant":
            return 1
        return min(epochs_done, 1) * (1 + math.cos(math.pi * epochs_done / self.epochs)) / 2


@dataclass(frozen=True)
class Target:
    """For one head: the classes that count as right for each scan, and each scan's weight."""

    allowed: Array
    share: Floats


@dataclass
class _Progress:
    history: list[tuple[float, float]] = field(default_factory=list)
    best: Weights = field(default_factory=dict)

    def since_best(self) -> int:
        losses = [held for _, held in self.history]
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


@dataclass(frozen=True)
class Tuner:
    """Trains and runs one design on scans.

    If `mirrored`, it learns from each scan's mirror image too, and answers for both together.
    """

    options: TrainingOptions
    design: Design
    mirrored: bool = False

    def needs(self) -> list[Extractor]:
        return self.options.frozen_part(self.design.network, self.design.start)

    def inputs(self, scans: Scans) -> Array:
        if cached := self.needs():
            return scans.tensor(cached[0])
        return np.stack([self.options.picture(scan) for scan in scans])

    def views(self, scans: Scans) -> list[Scans]:
        return [scans, scans.perturbed(Mirror())] if self.mirrored else [scans]

    def batches(self, scans: Scans) -> Iterator[Array]:
        """The inputs, a few at a time."""
        scans.prefetch(*self.needs())
        return (self.inputs(scans.take(rows)) for rows in _chunks(len(scans)))

    def loaded(self, weights: Weights) -> Tunable:
        network = tunable(self.design)
        network.load(weights)
        return network

    def log_probabilities(self, weights: Weights, scans: Scans) -> list[Array]:
        """For each head, scans x classes."""
        network = self.loaded(weights)
        by_view = [self._log_probabilities(network, view) for view in self.views(scans)]
        means = [np.mean(head, axis=0) for head in zip(*by_view, strict=True)]
        return [each - np.logaddexp.reduce(each, axis=1, keepdims=True) for each in means]

    def attention(
        self, weights: Weights, scans: Scans, against: int | None = None
    ) -> list[Heatmap]:
        """The evidence for the likeliest class over the mean of all, or over class `against`."""
        scores = self.log_probabilities(weights, scans)[0]
        classes = np.eye(scores.shape[1])
        reference = classes.mean(axis=0) if against is None else classes[against]
        contrasts = classes[np.where(reference == 1, -np.inf, scores).argmax(axis=1)] - reference
        network, heatmaps = self.loaded(weights), []
        for rows in _chunks(len(scans)):
            views = self.views(scans.take(rows))
            found = [np.array(network.evidence(self.inputs(v), contrasts[rows])) for v in views]
            # A mirror image's activations are turned back, and count as further channels.
            both = np.concatenate([found[0], *(each[..., ::-1, :] for each in found[1:])], axis=-1)
            for scan, activations, gradients in zip(views[0], *both, strict=True):
                heatmaps.append(class_map(activations, gradients, self.options.box(scan)))
        return heatmaps

    def fit(
        self, scans: Scans, targets: Sequence[Target], context: Context, start: Start | None = None
    ) -> Weights:
        """The weights of the epoch with the lowest held-out loss of the first head.

        A `start` competes as epoch 0, so training never ends below it.
        """
        options, (trained, held) = self.options, context.holdout()
        network, first = tunable(self.design), 0 if start else 1
        network.reset(context.seed, options.learning_rate, options.pretrained_share)
        progress = _restore(network, context.checkpoints)
        for epoch, (loss, held_loss) in enumerate(progress.history, first):
            context.report(epoch, loss=loss, validation_loss=held_loss)
        for epoch in range(first + len(progress.history), options.epochs + 1):
            if progress.since_best() >= options.patience:
                break
            if start and epoch == 0:
                loss = start(network, trained)
            else:
                loss = self._epoch(network, scans, targets, trained, epoch, context.seed)
            right = self._log_probabilities(network, scans.take(held))[0][targets[0].allowed[held]]
            held_loss = -float(np.average(right, weights=targets[0].share[held]))
            if not np.isfinite(held_loss):
                raise SonoselectError(f"training diverged in epoch {epoch}. Lower `learning_rate`.")
            progress.history.append((loss, held_loss))
            if not progress.since_best():
                progress.best = network.weights()
            _save(network, progress, context.checkpoints)
            context.report(epoch, loss=loss, validation_loss=held_loss)
        return progress.best

    def _log_probabilities(self, network: Tunable, scans: Scans) -> list[Array]:
        return joined(list(map(network.log_probabilities, self.batches(scans))), len(scans))

    def _epoch(
        self,
        network: Tunable,
        scans: Scans,
        targets: Sequence[Target],
        rows: Ints,
        epoch: int,
        seed: int,
    ) -> float:
        options, rng = self.options, np.random.default_rng([seed, epoch])
        network.reseed(rng)
        copies: Sequence[int] = range(1, options.copies + 1)
        if self.design.start is None and copies:
            copies = (2 * epoch, 2 * epoch + 1)  # Nothing is cached, so new ones cost nothing.
        views = [*self.views(scans), *(scans.perturbed(Augment(seed=copy)) for copy in copies)]
        if cached := self.needs():
            for view in views:
                view.take(rows).prefetch(*cached)
        losses = []
        batches = np.array_split(rng.permutation(rows), -(-len(rows) // options.batch_size))
        for number, batch in enumerate(batches):
            picked = rng.integers(len(views), size=len(batch))
            batch, picked = batch[np.argsort(picked, kind="stable")], np.sort(picked)
            parts = [self.inputs(views[v].take(batch[picked == v])) for v in np.unique(picked)]
            inputs = rolled(np.concatenate(parts), options.shift if cached else 0, rng)
            allowed = [target.allowed[batch] for target in targets]
            shares = np.stack([target.share[batch] for target in targets], axis=1)
            pace = options.pace(epoch - 1 + (number + 0.5) / len(batches))
            losses.append(network.step(inputs, allowed, shares, pace))
        return float(np.mean(losses))


def _chunks(count: int) -> list[Ints]:
    return np.array_split(np.arange(count), range(SCANS_AT_ONCE, count, SCANS_AT_ONCE))


def rolled(maps: Array, share: float, rng: np.random.Generator) -> Array:
    """Each map moved by its own draw, so that a dense head cannot learn where lesions were."""
    if not (reach := round(share * maps.shape[2])):
        return maps
    limits = np.array([reach // 2, reach])
    return np.stack([np.roll(each, rng.integers(-limits, limits + 1), (0, 1)) for each in maps])


def _save(network: Tunable, progress: _Progress, folder: Path | None) -> None:
    from safetensors.numpy import save_file

    if folder is None:
        return
    parts = {"best": progress.best, "optimizer": network.optimizer_state()}
    if progress.since_best():
        parts["now"] = network.weights()
    tensors = {f"{part}/{key}": v for part, values in parts.items() for key, v in values.items()}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "epoch.part", {"history": json.dumps(progress.history)})
    (folder / "epoch.part").replace(folder / "epoch.safetensors")


def _restore(network: Tunable, folder: Path | None) -> _Progress:
    from safetensors import safe_open

    if folder is None or not (folder / "epoch.safetensors").exists():
        return _Progress()
    parts: dict[str, Weights] = {}
    with safe_open(folder / "epoch.safetensors", "numpy") as file:
        history = json.loads(file.metadata()["history"])
        for name in file.keys():  # noqa: SIM118
            part, key = name.split("/")
            parts.setdefault(part, {})[key] = file.get_tensor(name)
    network.load(parts.get("now", parts["best"]))
    network.load_optimizer_state(parts["optimizer"])
    return _Progress([(loss, held) for loss, held in history], parts["best"])
