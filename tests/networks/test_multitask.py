"""The multi-task VGG16, with its real weights."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax
from studies import cli, malignancy, read_rows, write_rows

import sonoselect
from sonoselect import Scan
from sonoselect.commands.checks.kinds import Trial
from sonoselect.commands.checks.phantoms import phantoms
from sonoselect.pipeline.states import pack, unpack
from sonoselect_plugins.classifiers.vgg16_multitask import Vgg16Multitask, birads_target
from sonoselect_plugins.networks.framing import Augment
from sonoselect_plugins.networks.frozen import Activations
from sonoselect_plugins.networks.runtime import tensorflow
from sonoselect_plugins.networks.training import rolled
from sonoselect_plugins.networks.tuning import Design, tunable
from sonoselect_plugins.networks.vgg import VGG16, bypass_last_block

pytestmark = pytest.mark.xdist_group("networks")
SMALL = {"size": 32, "dense_units": 8, "copies": 0, "epochs": 1}


def training(birads=True, **options):
    method = Vgg16Multitask(**SMALL | options)
    samples = [each if birads else replace(each, birads=None) for each in phantoms()[:24]]
    trial = Trial(method, samples, {})
    return method, trial.scans, trial.labels, trial.context(np.arange(24))


def fit(context=lambda each: each, **options):
    """The weights after the last epoch, which need not be those that are kept."""
    method, scans, labels, given = training(**options)
    model = method.fit(scans, labels, context(given))
    return tunable(method._tuner(model).design).weights()


def test_birads_moves_the_shared_layers_and_missing_birads_does_not():
    baseline = fit(birads_weight=0)["0"]
    assert baseline.shape == (3, 3, 512, 512)
    assert not np.array_equal(fit(birads_weight=0.5)["0"], baseline)
    assert np.array_equal(fit(birads=False, birads_weight=0.5)["0"], baseline)


def test_a_plain_four_allows_its_subcategories():
    target = birads_target(["4", "4b", None, "0"], 0.5)
    assert target.allowed.sum(axis=1).tolist() == [3, 1, 8, 8]
    assert target.share.tolist() == [0.5, 0.5, 0, 0]


def test_full_tuning_trains_the_grey_to_colour_layer():
    kernel = fit(tune="all")["0"]
    assert kernel.shape == (3, 3, 1, 3)
    assert kernel[0, 0].all()  # It starts at zero.


def test_training_resumes_from_its_last_epoch(tmp_path):
    def stop(epoch, _):
        if epoch == 2:
            raise KeyboardInterrupt

    options = {"epochs": 3, "patience": 3}
    with pytest.raises(KeyboardInterrupt):
        fit(context=lambda c: replace(c, checkpoints=tmp_path, on_epoch=stop), **options)
    assert list(tmp_path.glob("*.safetensors"))
    resumed, whole = (
        fit(context=lambda c: replace(c, checkpoints=tmp_path), **options),
        fit(**options),
    )
    assert all(np.array_equal(resumed[key], whole[key]) for key in whole)


def test_harmful_fine_tuning_ends_at_the_linear_solution():
    curve = {}
    method, scans, labels, context = training(epochs=2, learning_rate=0.02)
    ruined = method.fit(scans, labels, replace(context, on_epoch=curve.__setitem__))
    assert min(curve[epoch]["validation_loss"] for epoch in (1, 2)) > curve[0]["validation_loss"]
    linear = training(epochs=0)[0].fit(scans, labels, context)
    assert np.array_equal(method.predict_proba(ruined, scans), method.predict_proba(linear, scans))


def test_validation_labels_are_learnt_only_in_the_refit():
    method, scans, labels, context = training(epochs=0, penalty=0.01)
    held, flipped = context.holdout()[1], labels.copy()
    flipped[held] = 1 - labels[held]
    models = [method.fit(scans, each, context) for each in (labels, flipped)]
    assert np.array_equal(*(method.predict_proba(each, scans) for each in models))
    final = method.refit(models[1], scans, flipped, context)
    assert np.array_equal(method.predict_proba(final, scans).argmax(axis=1), flipped)


def test_a_mirror_image_gets_the_same_answer_and_the_mirrored_map():
    method, scans, labels, context = training(epochs=0)
    model = method.fit(scans, labels, context)
    image = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    pair = sonoselect.make_scans([Scan(image), Scan(image[:, ::-1].copy())])
    assert np.array_equal(*method.predict_proba(model, pair))
    one, other = method.attention(model, pair)
    assert one.values == pytest.approx(other.values[:, ::-1], abs=1e-4)

    del model["mirrored"], model["no_lesion"]  # As format 1 has it.
    assert not np.allclose(*method.predict_proba(method.upgrade(model), pair), rtol=1e-4, atol=0)


def test_the_heads_compute_a_given_linear_function_of_a_bypassed_block():
    rng = np.random.default_rng(0)
    network = tunable(Design("vgg16", None, 64, "float32", "stage4", (3, 8), 17, 0.3))
    bypass_last_block(network.model, 0)
    inputs = rng.random((5, 4, 4, 512))
    flat = inputs.reshape(5, 2, 2, 2, 2, 512).max(axis=(2, 4)).reshape(5, -1)
    for index, width in enumerate((3, 8)):
        kernel, bias = rng.normal(0, 0.05, (2048, width)), rng.normal(size=width)
        network.set_head(index, kernel, bias)
        expected = log_softmax(flat @ kernel + bias, axis=1)
        assert network.log_probabilities(inputs)[index] == pytest.approx(expected, abs=1e-4)


def test_augmentation_keeps_the_skin_at_the_top():
    fading = np.linspace(250, 0, 64).astype(np.uint8)[:, None].repeat(64, axis=1)
    for seed in range(20):
        image = Augment(seed=seed).apply(Scan(fading), np.random.default_rng(seed)).image
        assert image[:8].mean() > 2 * image[-8:].mean()


def test_a_cached_map_rolls_within_its_reach():
    maps = np.zeros((500, 14, 14, 1))
    maps[:, 7, 7] = 1
    _, rows, columns, _ = rolled(maps, 0.2, np.random.default_rng(0)).nonzero()
    assert (set(rows), set(columns)) == ({6, 7, 8}, set(range(4, 11)))


def test_the_cosine_schedule_rises_and_then_falls_to_nothing():
    paces = [Vgg16Multitask(epochs=4).pace(done) for done in (0, 1, 2, 4)]
    assert paces == pytest.approx([0, 0.5 + 0.5**1.5, 0.5, 0])


def test_a_plugins_keras_model_survives_saving():
    _, keras = tensorflow()
    network, values = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]), np.eye(3)
    assert np.array_equal(unpack(pack({"net": [network]}))["net"][0](values), network(values))


def planted(folder, count, seed):
    """Speckle with no lesion, a bright one or a dark one, never at the centre."""
    Path(folder).mkdir()
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        label, level = [("normal", 0), ("benign", 240), ("malignant", 10)][number % 3]
        centre = rng.choice([25, 71], (2, 1, 1)) + rng.uniform(-4, 4, (2, 1, 1))
        mask = (np.hypot(*(np.indices((96, 96)) - centre)) < 21) & (level > 0)
        image = np.where(mask, level, 120 * rng.gamma(20, 1 / 20, (96, 96)))
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(f"{folder}/{number}.png")
        Image.fromarray(mask).save(f"{folder}/{number}m.png")
        rows.append(
            {
                "image": f"{number}.png",
                "mask": f"{number}m.png",
                "label": label,
                "patient": f"{seed}-{number}",
            }
        )
    return write_rows(f"{folder}/scans.csv", rows)


def test_three_classes_from_whole_scans_to_maps_a_saved_model_and_a_cine_loop():
    import pydicom

    options = {"size": 96, "dense_units": 32, "copies": 0, "epochs": 1, "batch_size": 8}
    settings = {f"classifiers.baseline.{key}": value for key, value in options.items()}
    settings["features.frozen-vgg16.size"] = 32
    settings |= {"protocol.folds": 2, "tracking.enabled": False, "patients.group_copies": False}
    data, new = planted("old", 60, 0), planted("new", 6, 1)
    run = sonoselect.run("multitask", data=data, test=new, settings=settings)
    assert "no BI-RADS categories, so multitask cannot run" in " ".join(run.summary.notes)
    assert run.summary.metric("baseline", "balanced_accuracy").value > 0.8
    gaps = []
    for fold in run.record.folds[:2]:
        for row, heat in fold.answers["baseline"].heatmaps.items():
            lesion = np.argwhere(
                np.array(Image.open(f"old/{Path(run.record.samples[row].name).name}m.png"))
            )
            peak = sonoselect.Heatmap(heat.values, heat.box).peak()
            gaps += [np.hypot(*(lesion - peak).T).min()] if len(lesion) else []
    # A flat disc shows only at its rim, so the peak's cell of 16 pixels may straddle that.
    assert np.mean(np.array(gaps) < 8) > 0.9
    assert run.summary.metric("baseline", "peak_in_lesion").value == np.mean(np.array(gaps) == 0)
    assert run.summary.metric("baseline", "centre_in_lesion").value == 0

    trained = sonoselect.train(
        "multitask", data=data, settings=settings, method="baseline", out="m.zip"
    )
    model = trained.model
    cli("predict", "m.zip", new, "--out", "out.csv")
    expected = malignancy(run.folder / "predictions.csv", split="test", method="baseline")
    assert malignancy("out.csv") == pytest.approx(expected, abs=1e-5)

    loop = pydicom.Dataset()
    loop.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    loop.set_pixel_data(np.stack([Image.open(f"new/{n}.png") for n in range(6)]), "MONOCHROME2", 8)
    loop.save_as("loop.dcm", enforce_file_format=True)
    sonoselect.predict(model, "loop.dcm", out="loop.csv")
    by_frame = {row["frame"]: float(row["p_malignant"]) for row in read_rows("loop.csv")}
    assert list(by_frame) == [*"123456", "all"]
    assert list(by_frame.values()) == pytest.approx([*expected, expected.mean()], abs=1e-5)


def test_each_cached_stage_is_what_keras_computes():
    from skimage import data

    _, keras = tensorflow()
    picture, whole = data.camera()[100:164, 200:264], VGG16.build(None, 64)
    taps = {stage: whole.get_layer(layer).output for stage, layer in VGG16.stages.items()}
    for stage, expected in keras.Model(whole.input, taps)(picture[None, ..., None]).items():
        for precision, error in (("float32", 0.002), ("bfloat16", 0.03)):
            options = {"region": "whole", "size": 64, "precision": precision}
            frozen = Activations(network="vgg16", stages=[stage], pooled=False, **options)
            gap = frozen.extract(sonoselect.Scan(picture)) - expected[0].numpy()
            assert np.linalg.norm(gap) < error * np.linalg.norm(expected), (stage, precision)
