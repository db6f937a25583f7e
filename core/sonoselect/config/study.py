"""An experiment with its components built and checked, before any slow work."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union, cast

from sonoselect.base.errors import SonoselectError, suggest
from sonoselect.base.workers import Jobs
from sonoselect.config.datasets import Dataset, resolve_data
from sonoselect.config.methods import Builder
from sonoselect.config.overrides import awaiting_tables, overridden, refuse_lost_options, tables_for
from sonoselect.config.plan import Plan
from sonoselect.config.schema import Experiment
from sonoselect.config.sweeps import plan_methods
from sonoselect.io.documents import Document, read_toml, validate
from sonoselect.io.frames import frame_table, is_frame
from sonoselect.io.tables import Table
from sonoselect.registry.catalogue import Registry, as_registry
from sonoselect.registry.sources import REGISTRY_FILE

if TYPE_CHECKING:
    from pandas import DataFrame

PathLike = str | Path
DataLike: TypeAlias = Union[PathLike, "DataFrame"]
P = TypeVar("P", bound=PathLike)
Source = PathLike | Mapping[str, Any]
DATA_KEYS = ("data", "test", "segmenter_data")


@dataclass(frozen=True)
class Study:
    experiment: Experiment
    data: tuple[Dataset, ...]
    test: tuple[Dataset, ...]
    segmenter_data: tuple[Dataset, ...]
    plan: Plan
    builder: Builder
    registry: Registry
    file: str

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return self.data + self.test + self.segmenter_data

    @property
    def jobs(self) -> Jobs:
        return self.experiment.compute.scheduler or self.experiment.compute.jobs

    def inputs(self) -> list[Path]:
        """The files and folders that it names, which no result may replace."""
        components = [part for v in self.plan.everything() for part in v.components()]
        components += [dataset.loader for dataset in self.datasets]
        named = [value for part in components for _, value in part if isinstance(value, Path)]
        paths = [dataset.path for dataset in self.datasets]
        plugins = [each.file for each in self.registry.offers]
        marks = self.experiment.preprocess.marks
        return list(filter(None, [Path(self.file), *paths, *named, *plugins, marks]))

    def resolved(self) -> Document:
        """The experiment with every default and path written out."""
        document = self.experiment.model_dump(mode="json", exclude_none=True, exclude={"compute"})
        tables = {key: [each.table() for each in getattr(self, key)] for key in DATA_KEYS}
        return document | tables | self.builder.tables()


def load_study(
    experiment: Source,
    *,
    data: Sequence[DataLike] | DataLike = (),
    test: Sequence[DataLike] | DataLike = (),
    settings: Mapping[str, Any] | None = None,
    registry: Registry | PathLike | None = None,
    jobs: Jobs = None,
) -> Study:
    """Read a file, a preset or a dictionary, apply overrides, and validate all of it."""
    registry = as_registry(registry)
    own, file, folder = _read(experiment, registry)
    tables: dict[str, list[Document]] = {}
    frames: dict[str, dict[int, Table]] = {key: {} for key in DATA_KEYS}
    for key, given in (("data", data), ("test", test)):
        for each in data_list(given, key):
            found = tables.setdefault(key, [])
            if isinstance(each, str | Path):
                found += tables_for(each, key, own, folder)
            else:
                frames[key][len(found)] = frame_table(each)
                found.append(dict(awaiting_tables(key, own)[0]))
    compute = {"compute": {"scheduler" if isinstance(jobs, str) else "jobs": jobs}}
    document = overridden(own | tables, {**(settings or {}), **({} if jobs is None else compute)})
    parsed = validate(Experiment, document, file, folder=folder)
    datasets = {
        key: resolve_data(parsed, key, frames[key], registry, file, folder) for key in DATA_KEYS
    }
    for key in tables:
        refuse_lost_options(datasets[key], key, own, document, file, folder)
    builder = Builder(parsed, registry, file, folder)
    plan = plan_methods(document, builder)
    return Study(parsed, **datasets, plan=plan, builder=builder, registry=registry, file=file)


def listed(values: Sequence[P] | P) -> list[P]:
    """One path or name, or several."""
    return cast(list[P], [values] if isinstance(values, str | Path) else list(values))


def data_list(given: object, argument: str) -> list[DataLike]:
    """A caller's path or DataFrame, or several, as a list."""
    if given is None or isinstance(given, list | tuple | Iterator):
        return [each for part in given or () for each in data_list(part, argument)]
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)] if given else []
    if is_frame(given):
        return [given]
    raise SonoselectError(
        f"`{argument}` cannot be of type {type(given).__name__}. Give a path, a list of paths, or "
        "a pandas DataFrame with the columns image, mask, label and patient."
    )


def load_data(
    paths: Sequence[DataLike],
    settings: Mapping[str, Any] | None,
    registry: Registry | PathLike | None,
    jobs: Jobs,
) -> Study:
    """A study of these data paths, or that of an experiment file, for its column names."""
    paths = data_list(paths, "paths")
    is_file = len(paths) == 1 and isinstance(paths[0], str) and paths[0].lower().endswith(".toml")
    source: Source = paths[0] if is_file else {}
    study = load_study(
        source, data=() if is_file else paths, settings=settings, registry=registry, jobs=jobs
    )
    if not study.data:
        raise SonoselectError(f"{study.file}: no data. Give a path, or add a [[data]] table.")
    return study


def preset_text(name: str, registry: Registry | PathLike | None = None) -> str:
    """A preset as a commented experiment file."""
    presets = as_registry(registry).presets
    if name not in presets:
        raise SonoselectError(f'no preset "{name}". {suggest(name, presets)}')
    return presets[name].read_text("utf-8")


def _read(experiment: Source, registry: Registry) -> tuple[Document, str, Path]:
    if isinstance(experiment, Mapping):
        return dict(experiment), "experiment", Path.cwd()
    if not isinstance(experiment, str | os.PathLike):
        raise SonoselectError(
            f"the experiment cannot be of type {type(experiment).__name__}. Give a file, a "
            'preset\'s name or a dictionary, and the data after it, as in run("quick", data=table).'
        )
    path = Path(experiment)
    if path.is_file():
        if (beside := path.parent / REGISTRY_FILE).is_file():
            registry.add_file(beside)
        return read_toml(path), str(path), path.absolute().parent
    if str(experiment) in registry.presets:
        return read_toml(registry.presets[str(experiment)]), str(experiment), Path.cwd()
    raise SonoselectError(
        f'"{experiment}" is neither a file nor a preset. {suggest(path.stem, registry.presets)}'
    )
