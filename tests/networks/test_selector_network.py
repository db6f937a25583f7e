"""EfficientNetV2M, with its real weights."""

import numpy as np
import pytest
from studies import cli, experiment, imported, malignancy, synthetic, write_experiment, write_scans

import sonoselect
from sonoselect_plugins.networks.efficientnet import EFFICIENTNET, port_weights
from sonoselect_plugins.networks.frozen import Activations
from sonoselect_plugins.networks.runtime import tensorflow

pytestmark = pytest.mark.xdist_group("networks")


def test_the_ported_weights_know_a_cat_and_a_coffee_and_openvino_agrees():
    from skimage import data, transform

    _, keras = tensorflow()
    model = keras.applications.EfficientNetV2M(weights=None, input_shape=(384, 384, 3))
    EFFICIENTNET.load(None, lambda weights: port_weights(model, weights))
    photos = [transform.resize(each, (384, 384)) * 255 for each in (data.chelsea(), data.coffee())]
    grey = np.uint8(photos[0][..., 1])
    both = keras.Model(model.input, [model.output, model.get_layer("avg_pool").output])
    classes, pooled = both(np.stack([*photos, np.dstack([grey] * 3)]))
    assert list(np.argmax(classes[:2], axis=1)) == [285, 967]
    frozen = Activations(
        network="efficientnetv2m",
        stages=["last"],
        pooled=True,
        region="whole",
        size=384,
        precision="float32",
    )
    assert frozen.extract(sonoselect.Scan(grey)) == pytest.approx(np.array(pooled[2]), abs=2e-3)


def test_the_deep_selector_beats_both_classifiers_and_chance_and_reruns_without_tensorflow():
    write_experiment(
        patients=120, selectors={"deep": {"use": "efficientnetv2m", "size": 96}, "random": {}}
    )
    manifest = write_scans("new", 4, seed=1)
    run = sonoselect.run("study.toml", test=manifest)
    for rival in ("texture", "shape", "random"):
        assert run.summary.metric("deep").low > run.summary.metric(rival).high
    said = cli("train", "study.toml", "--out", "m.zip", PYTHONPROFILEIMPORTTIME="1")
    assert {"sklearn", "tensorflow"} & imported(said) == {"sklearn"}
    cli("predict", "m.zip", manifest, "--out", "out.csv", "--explain", "why", "--jobs", 1)
    expected = malignancy(run.folder / "predictions.csv", split="test")
    assert malignancy("out.csv") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("tune", ["last-stage", "all"])
def test_fine_tuning_lowers_the_loss_with_three_classifiers(tune):
    deep = {"use": "efficientnetv2m", "tune": tune, "size": 32, "epochs": 3, "patience": 3}
    study = experiment(30, selectors={"deep": deep}, protocol={"folds": 2})
    study["classifiers"]["echo"] = {"use": "l1-logistic", "features": ["first-order"]}
    run = sonoselect.run(study)
    for fold in run.record.folds:
        losses = [loss for _, loss in fold.answers["deep"].curves["loss"]]
        assert losses[-1] < losses[0]
        assert len(fold.answers["deep"].heatmaps) == 3
    assert len(run.record.samples) == len(synthetic(30))
