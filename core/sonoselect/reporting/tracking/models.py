"""A trained model in MLflow, with its parameters, results, signature and requirements."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from sonoselect.evaluation.record import Record
from sonoselect.evaluation.summary import Summary
from sonoselect.pipeline.model import Model
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.card import model_card, origin_of
from sonoselect.reporting.run import Run
from sonoselect.reporting.tracking import contents
from sonoselect.reporting.tracking.client import ANSWER_SECONDS, ClientStore, patience
from sonoselect.reporting.tracking.descriptions import inert
from sonoselect.reporting.tracking.location import reaching
from sonoselect.reporting.tracking.opening import open_client
from sonoselect.reporting.tracking.parameters import parameters_of
from sonoselect.reporting.tracking.shared_model import save_shared
from sonoselect.reporting.tracking.sharing import Sharing, sharing_for
from sonoselect.reporting.tracking.store import (
    DESCRIPTION,
    FINISHED,
    RUNNING,
    Entry,
    Logged,
    Point,
    as_points,
    as_texts,
)

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel

LOADER = "sonoselect.models.serving"
# A server may pass the file on to its own storage before it answers.
STORED_BYTES_A_SECOND = 5_000_000


def log_model(
    model: Model,
    file: Path,
    record: Record,
    results: Run | None,
    register: str | None,
    registry: Registry,
) -> str:
    """The address that `mlflow models serve` takes. `results` is the run that the card quotes."""
    with reaching(f"the model, which is safe in {file}"), TemporaryDirectory() as folder:
        store = open_client(record.name)
        if sharing := sharing_for(record, store.is_local):
            file, record = Path(folder, "model.zip"), sharing.record(record)
            if results:
                results = Run(results.folder, Sharing(results.record).record(results.record))
            save_shared(model := _described(model, record, results), file, sharing, registry)
        entry = _entry(model, record, results.summary if results else None)
        _package(model, file, record, package := Path(folder, "package"))
        tags = {"level": "model", "method": model.facts.method, "data_digest": record.data_digest}
        with store.batch():
            run = store.create(f"model {model.facts.method if sharing else file.stem}", tags)
            store.add(run, entry)
        with patience(ANSWER_SECONDS + file.stat().st_size // STORED_BYTES_A_SECOND):
            logged = _upload(store, run, entry, package)
            store.add(run, Entry(FINISHED))
            return _register(store, logged, register) if register else str(logged.model_uri)


def _described(model: Model, record: Record, results: Run | None) -> Model:
    """The model, with all that it says of its training data taken from these records."""
    method, summary = model.facts.method, results.summary if results else None
    origin = origin_of(record, method, results.record if results else None, summary)
    card = model_card(record, model.pipeline, method, summary)
    return replace(model, facts=model.facts.model_copy(update={"origin": origin}), card=card)


def _entry(model: Model, record: Record, summary: Summary | None) -> Entry:
    method = next(each for each in record.methods if each.name == model.facts.method)
    fitted = model.fitted(method.name)
    points = [Point("inner_auc", fitted.inner_auc), Point("threshold", fitted.threshold)]
    points += contents.method_points(summary, method) if summary else ()
    paragraphs = [f"**{inert(warning)}**" for warning in record.shortcuts]
    paragraphs.append(f"Default method: {inert(method.name)}. The model card is card.md.")
    if summary:
        paragraphs.append("The metrics are those of a run of this experiment on the same data.")
    return Entry(
        RUNNING,
        as_texts({DESCRIPTION: "\n\n".join(paragraphs)}),
        as_texts(parameters_of(record, method)),
        as_points(points),
        contents.datasets(record),
        {"card.md": model.card.encode()},
    )


def _package(model: Model, file: Path, record: Record, folder: Path) -> None:
    from mlflow import pyfunc

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # An example would be a scan.
        pyfunc.save_model(
            str(folder),
            loader_module=LOADER,
            data_path=str(file),
            signature=_signature(model),
            pip_requirements=_requirements(record),
        )


def _upload(store: ClientStore, run: Logged, entry: Entry, package: Path) -> "LoggedModel":
    """Not with MLflow's `log_model`, which also sends the user's name, script and repository."""
    from mlflow.entities import LoggedModelOutput, Metric

    client = store.client
    logged = client.create_logged_model(
        store.experiment, "model", run.id, params=dict(entry.parameters)
    )
    client.log_model_artifacts(logged.model_id, str(package))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    metrics = [Metric(k, v, run.started, step, logged.model_id) for k, v, step in entry.points]
    client.log_batch(run.id, metrics, synchronous=True)
    return logged


def _register(store: ClientStore, logged: "LoggedModel", name: str) -> str:
    from mlflow.exceptions import MlflowException

    try:
        store.client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    version = store.client.create_model_version(
        name, logged.model_uri, logged.source_run_id, model_id=logged.model_id
    )
    return f"models:/{name}/{version.version}"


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
    outputs = [ColSpec(kind, name) for kind, name in _outputs(model)]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


def _outputs(model: Model) -> Iterator[tuple[str, str]]:
    yield "string", "chosen"
    yield from (("double", f"p_{label}") for label in model.classes)
    yield "string", "predicted"
    yield from (("long", name) for name in ("above_threshold", "refer", "far_from_training"))
    if any(model.fitted(method).has_budget for method in model.pipeline.points):
        yield "long", "wants_costly"
    positive = model.pipeline.task.positive
    yield from (("double", f"p_{positive}_{method}") for method in model.pipeline.points)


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
