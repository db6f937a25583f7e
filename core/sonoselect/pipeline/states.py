"""Fitted models as bytes that hold no code: plain values, skops, and Keras in safe mode."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sonoselect.base.errors import PluginError, SonoselectError, some
from sonoselect.pipeline.plain_states import PLAIN_STATE, NotPlain, pack_plain, unpack_plain

STATE, KERAS = "state.skops", "keras model"

DISTANCES = (
    *("BrayCurtis", "Canberra", "Chebyshev", "Dice", "Euclidean", "Hamming", "Haversine"),
    *("Jaccard", "Mahalanobis", "Manhattan", "Minkowski", "RogersTanimoto", "RussellRao"),
    *("SEuclidean", "SokalMichener", "SokalSneath"),
)
SCORES = (
    *(f"{k}_score" for k in ("accuracy", "balanced_accuracy", "f1", "jaccard", "precision")),
    *("recall_score", "brier_score_loss", "log_loss", "matthews_corrcoef"),
    *("cohen_kappa_score", "fbeta_score", "d2_brier_score", "d2_log_loss_score"),
)
KERNELS = (
    *("CompoundKernel", "ConstantKernel", "DotProduct", "Exponentiation", "ExpSineSquared"),
    *("Matern", "Product", "RationalQuadratic", "RBF", "Sum", "WhiteKernel"),
)
SPLITTERS = (
    *("GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut"),
    *("PredefinedSplit", "RepeatedKFold", "RepeatedStratifiedKFold", "ShuffleSplit"),
    *("StratifiedGroupKFold", "StratifiedKFold", "StratifiedShuffleSplit"),
)
# What scikit-learn's own classifiers hold and skops does not trust by itself. A file's own list
# of types is never trusted.
TRUSTED = frozenset(
    [
        f"sklearn.{name}"
        for name in (
            "_loss._loss.CyExponentialLoss",
            "_loss._loss.CyHalfBinomialLoss",
            "_loss._loss.CyHalfMultinomialLoss",
            "calibration._CalibratedClassifier",
            "calibration._SigmoidCalibration",
            "calibration._TemperatureScaling",
            "ensemble._hist_gradient_boosting.binning._BinMapper",
            "ensemble._hist_gradient_boosting.predictor.TreePredictor",
            "feature_selection._mutual_info.mutual_info_classif",
            "feature_selection._univariate_selection.chi2",
            "feature_selection._univariate_selection.f_classif",
            "gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
            *(f"gaussian_process.kernels.{k}" for k in KERNELS),
            *(f"metrics._dist_metrics.{k}Distance{n}" for k in DISTANCES for n in (32, 64)),
            *(f"metrics._scorer._{k}Scorer" for k in ("", "Curve", "Multimetric", "Passthrough")),
            *(f"metrics._scorer.{k}_likelihood_ratio" for k in ("negative", "positive")),
            *(f"metrics._classification.{k}" for k in SCORES),
            *(f"metrics._ranking.{k}_score" for k in ("average_precision", "roc_auc")),
            *(f"model_selection._split.{k}" for k in SPLITTERS),
            "neighbors._ball_tree.BallTree",
            "neighbors._kd_tree.KDTree",
            "neural_network._stochastic_optimizers.AdamOptimizer",
            "neural_network._stochastic_optimizers.SGDOptimizer",
            "tree._tree.Tree",
            "utils._bunch.Bunch",
            "utils._metadata_requests.MetadataRequest",
            "utils._metadata_requests.MethodMetadataRequest",
        )
    ]
    + ["numpy.dtype"]
)


def pack(model: Any) -> dict[str, bytes]:
    """Files by name. It refuses now whatever could not be loaded later."""
    with suppress(NotPlain):
        return pack_plain(model)
    from skops import io

    files: dict[str, bytes] = {}

    def set_aside(value: Any) -> Any:
        if not ((keras := sys.modules.get("keras")) and isinstance(value, keras.Model)):
            return value
        with tempfile.TemporaryDirectory() as folder:
            value.save(path := Path(folder, f"{len(files)}.keras"))
            files[path.name] = path.read_bytes()
        return {KERAS: path.name}

    remedy = (
        "Return from `fit` only dicts, lists, numbers, text, arrays, and scikit-learn's or "
        "Keras's own models."
    )
    try:
        state = io.dumps(_mapped(model, set_aside))
    except Exception as error:
        raise PluginError(f"its model cannot be saved ({error}). {remedy}") from error
    if foreign := sorted(set(io.get_untrusted_types(data=state)) - TRUSTED):
        raise PluginError(
            f"its model holds {some(foreign)}, which cannot be loaded safely. {remedy}"
        )
    return files | {STATE: state}


def unpack(files: Mapping[str, bytes]) -> Any:
    if PLAIN_STATE in files:
        return unpack_plain(files)
    from skops import io
    from skops.io.exceptions import UntrustedTypesFoundException

    def restore(value: Any) -> Any:
        if not (type(value) is dict and list(value) == [KERAS]):
            return value
        import keras

        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model.keras")).write_bytes(files[value[KERAS]])
            return keras.saving.load_model(path, compile=False, safe_mode=True)

    try:
        return _mapped(io.loads(files[STATE], trusted=list(TRUSTED)), restore)
    except UntrustedTypesFoundException as error:
        foreign = sorted(set(io.get_untrusted_types(data=files[STATE])) - TRUSTED)
        raise SonoselectError(
            f"it holds {some(foreign)}, which sonoselect never saves and will not load. Get the "
            "model again from someone you trust."
        ) from error


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if (changed := change(value)) is not value:
        return changed
    if type(value) is dict:
        return {key: _mapped(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(item, change) for item in value)
    return value
