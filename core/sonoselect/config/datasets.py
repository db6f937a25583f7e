"""Matching each data path with its loader."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.loader import Loaded, Loader
from sonoselect.base.reading import NOTHING_STATED, Reading
from sonoselect.base.samples import Sample
from sonoselect.config.schema import Data, Experiment
from sonoselect.io.documents import Document, validate
from sonoselect.io.tables import Table
from sonoselect.registry.catalogue import Registry


@runtime_checkable
class ReadsFrames(Protocol):
    """A loader that can take its rows from a DataFrame in place of a file."""

    def load_table(self, table: Table) -> Iterable[Loaded]: ...


@dataclass(frozen=True)
class Dataset:
    """`frame` holds the rows of a DataFrame, which has no path."""

    loader: Loader
    path: Path | None
    source: str
    frame: Table | None = None
    reading: Reading = NOTHING_STATED

    def load(self) -> Iterable[Loaded]:
        if self.frame and isinstance(self.loader, ReadsFrames):
            return self.loader.load_table(self.frame)
        return self.loader.load(self.path or Path())

    @property
    def is_named(self) -> bool:
        """Whether `source` is a public set's title or the user's own word, and no file's name."""
        if self.path is None or self.source == self.loader.title:
            return True
        is_longer = self.source.startswith(f"{self.path.parent.name}-")
        return self.path.stem not in self.source and not is_longer

    def table(self) -> Document:
        """Its table in an experiment file. That of a DataFrame awaits the data of a later call."""
        path = {} if self.path is None else {"path": str(self.path)}
        loader = {} if self.frame else {"loader": self.loader.name}
        options = self.loader.model_dump(mode="json", exclude_none=True) | self.reading.stated()
        return path | loader | {"source": self.source} | options

    def with_defaults(self, remembered: Reading) -> "Dataset":
        """With a model's statements wherever the user and the loader make none."""
        return replace(self, reading=self.reading.over(self.loader.reading).over(remembered))

    def as_stated(self, sample: Sample) -> Sample:
        """The sample with the user's statements, and the loader's where the user makes none."""
        return replace(sample, reading=self.reading.over(sample.reading.over(self.loader.reading)))


def resolve_data(
    experiment: Experiment,
    key: str,
    frames: Mapping[int, Table],
    registry: Registry,
    file: str,
    folder: Path,
) -> tuple[Dataset, ...]:
    """The data sets under one key. `frames` stand in for the paths of some of its tables."""
    datasets: list[Dataset] = []
    entries: Sequence[Data] = getattr(experiment, key)
    for index, entry in enumerate(entries):
        frame = frames.get(index)
        with blame(f"{file}: {key}.{index}"):
            kind = _frame_loader(entry, registry) if frame else _loader(entry, registry)
        loader = validate(kind, entry.model_extra or {}, file, f"{key}.{index}", folder)
        loader = loader.for_classes(experiment.classes)
        if entry.path and any(entry.path == d.path and loader == d.loader for d in datasets):
            raise SonoselectError(
                f"{file}: {key}.{index}: {entry.path} is listed twice. Remove one."
            )
        source = entry.source or kind.title or (entry.path.stem if entry.path else kind.name)
        if entry.path and not entry.source:
            taken, longer = {each.source for each in datasets}, f"{entry.path.parent.name}-{source}"
            source = next(n for n in (source, longer, f"{longer}-{index + 1}") if n not in taken)
        elif frame and not entry.source:
            source = f"{key}-{index + 1}" if entries[1:] else key
        datasets.append(Dataset(loader, entry.path, source, frame, Reading(**entry.stated())))
    return tuple(datasets)


def _frame_loader(entry: Data, registry: Registry) -> type[Loader]:
    for loader in registry.all(Loader):
        if issubclass(loader, ReadsFrames) and entry.loader in (None, loader.name):
            return loader
    raise SonoselectError("no loader that is chosen here reads a DataFrame. Remove `loader`.")


def _loader(entry: Data, registry: Registry) -> type[Loader]:
    if entry.loader is not None:
        named = registry.find(Loader, entry.loader)
        if entry.path is not None or not named.needs_path:
            return named
    if entry.path is None:
        raise SonoselectError("`path` is missing. Add it, or pass --data.")
    loaders = registry.all(Loader)
    for general in (False, True):
        if willing := [x for x in loaders if x.general == general and x.recognises(entry.path)]:
            break
    if len(willing) == 1:
        return willing[0]
    names = ", ".join(sorted(loader.name for loader in willing or loaders))
    if willing:
        raise SonoselectError(
            f"{entry.path} fits several loaders ({names}). Give the set's own folder or file, or "
            "choose one with `loader`."
        )
    broken = "".join(
        f"\nThe plugin {f.origin} failed to load: {f.reason}" for f in registry.failures
    )
    raise SonoselectError(
        f"{entry.path} is no layout that a loader knows ({names}). Give a manifest: a table with "
        f"the columns image, mask, label and patient.{broken}"
    )
