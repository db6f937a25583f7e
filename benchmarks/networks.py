"""One side of a race between networks, in a process of its own. It prints seconds as JSON.

python benchmarks/networks.py frozen|efficientnetv2m|vgg16 keras|sonoselect|float32 MANIFEST
"""

import csv
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from plain_script import crops

from sonoselect import Array, Scan
from sonoselect_plugins.networks.catalogue import BACKBONES
from sonoselect_plugins.networks.frozen import Activations
from sonoselect_plugins.networks.runtime import fastest_precision
from sonoselect_plugins.networks.tuning import Design, tunable

FROZEN_SCANS = 160
FOLDS, SCANS, BATCH = 3, 48, 8
SIZES = {"frozen": 256, "efficientnetv2m": 256, "vgg16": 224}


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def frozen(side: str, pictures: Array) -> dict[str, float]:
    """Seconds a scan once warm, and a checksum of the activations."""
    network = BACKBONES["efficientnetv2m"].build(None, 256) if side == "keras" else None
    ours = Activations(network="efficientnetv2m", stages=["last"], pooled=True, region="whole")
    if side == "float32":
        ours = ours.model_copy(update={"precision": side})

    def forward(batch: Array) -> Array:
        if network is not None:
            return np.asarray(network.predict(batch, batch_size=8, verbose=0).mean(axis=(1, 2)))
        return np.array(ours.extract_batch([Scan(each[..., 0]) for each in batch]))

    mean = float(np.abs(forward(pictures[:8])).mean())
    return {"seconds": timed(lambda: forward(pictures)) / len(pictures), "mean": mean}


def keras_folds(name: str, pictures: Array, labels: Array) -> list[float]:
    import keras

    layers, steps = keras.layers, []
    clock = keras.callbacks.LambdaCallback(
        on_batch_end=lambda *_, **__: steps.append(time.perf_counter())
    )
    for _ in range(FOLDS):
        keras.backend.clear_session()
        body = BACKBONES[name].build(None, SIZES[name])
        for layer in body.layers:
            layer.trainable = not isinstance(layer, layers.BatchNormalization)
        if name == "vgg16":
            top = layers.Dense(256, "relu")(layers.Flatten()(layers.MaxPooling2D()(body.output)))
        else:
            top = layers.GlobalAveragePooling2D()(body.output)
        model = keras.Model(body.input, layers.Dense(2, "softmax")(top))
        model.compile(keras.optimizers.Adam(1e-4), "sparse_categorical_crossentropy")
        model.fit(pictures, labels, batch_size=BATCH, verbose=0, callbacks=[clock])
        model.predict(pictures[:16], batch_size=BATCH, verbose=0)
    return steps


def our_folds(name: str, pictures: Array, labels: Array) -> list[float]:
    dense, steps = 256 if name == "vgg16" else None, []
    for fold in range(FOLDS):
        network = tunable(Design(name, None, SIZES[name], fastest_precision(), None, (2,), dense))
        network.reset(fold, 1e-4)
        for rows in np.arange(SCANS).reshape(-1, BATCH):
            network.step(pictures[rows], [np.eye(2, dtype=bool)[labels[rows]]], np.ones((BATCH, 1)))
            steps.append(time.perf_counter())
        network.log_probabilities(pictures[:16])
    return steps


if __name__ == "__main__":
    job, side, manifest = sys.argv[1:]
    rows = list(csv.DictReader(Path(manifest).read_text().splitlines()))
    if job == "frozen":
        result = frozen(side, crops(rows[:FROZEN_SCANS], SIZES[job]))
    else:
        labels = np.array([row["label"] == "malignant" for row in rows[:SCANS]], int)
        pictures, began = crops(rows[:SCANS], SIZES[job]), time.perf_counter()
        ends = (keras_folds if side == "keras" else our_folds)(job, pictures, labels)
        step = np.median(np.diff(np.reshape(ends, (FOLDS, -1))))
        result = {"seconds": time.perf_counter() - began, "scan": float(step) / BATCH}
    print(json.dumps(result))
