"""A trained model in MLflow, with a signature and its requirements."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from sonoselect.evaluation.record import Record
from sonoselect.pipeline.model import Model
from sonoselect.reporting.tracking.store import connect, experiment_id, reaching, tracking_uri


def log_model(model: Model, file: Path, record: Record, register: str | None) -> str:
    """The address that `mlflow models serve` takes."""
    with reaching(f"the model, which is safe in {file}"):
        client = connect()
        import mlflow

        tags = {"level": "model", "method": model.facts.method, "data_digest": record.data_digest}
        experiment = experiment_id(client, record.name)
        with (
            _fluent_api(),
            mlflow.start_run(None, experiment, f"model {file.stem}", True, tags=tags),
        ):
            mlflow.log_text(model.card, "card.md")
            logged = mlflow.pyfunc.log_model(
                name="model",
                loader_module="sonoselect.models.serving",
                data_path=str(file),
                signature=_signature(model),
                pip_requirements=_requirements(record),
                registered_model_name=register,
            )
    if register:
        return f"models:/{register}/{logged.registered_model_version}"
    return str(logged.model_uri)


@contextmanager
def _fluent_api() -> Iterator[None]:
    """Point MLflow's global state at our store, and leave it as the caller had it."""
    import mlflow

    uri, before = (
        tracking_uri(),
        mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None,
    )
    mlflow.set_tracking_uri(uri)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*input example")  # An example would be a scan.
            yield
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]


def _signature(model: Model) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    inputs = [
        ColSpec("string", "image"),
        ColSpec("string", "mask", required=model.needs_mask),
        ColSpec("double", "pixel_size_mm", required=False),
        ColSpec("double", "frame", required=False),
        *(ColSpec("string", name, required=False) for name in ("image_name", "reading")),
        *(ColSpec("string", name) for name in model.columns),
    ]
    outputs = [
        ColSpec("string", "chosen"),
        *(ColSpec("double", f"p_{label}") for label in model.classes),
        ColSpec("string", "predicted"),
        *(ColSpec("long", name) for name in ("above_threshold", "refer", "far_from_training")),
        *(ColSpec("double", f"p_{model.classes[-1]}_{method}") for method in model.pipeline.points),
    ]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


def _requirements(record: Record) -> list[str]:
    """Plugins are recorded by module, and installed by the name of their distribution."""
    owners = {
        each.value: each.dist.name
        for each in metadata.entry_points(group="sonoselect")
        if each.dist
    }
    return [
        f"{owners.get(n, n)}=={version}" for n, version in record.versions.items() if n != "python"
    ]
