"""Matching each data path with its loader."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.loader import Loader
from sonoselect.config.schema import Data
from sonoselect.io.documents import Document, validate
from sonoselect.registry.catalogue import Registry


@dataclass(frozen=True)
class Dataset:
    loader: Loader
    path: Path | None
    source: str

    @property
    def is_named(self) -> bool:
        """Whether `source` is a public set's title or the user's own word, and no file's name."""
        if self.path is None or self.source == self.loader.title:
            return True
        is_longer = self.source.startswith(f"{self.path.parent.name}-")
        return self.path.stem not in self.source and not is_longer

    def table(self) -> Document:
        path = {} if self.path is None else {"path": str(self.path)}
        options = self.loader.model_dump(mode="json", exclude_none=True)
        return path | {"loader": self.loader.name, "source": self.source} | options


def resolve_data(
    entries: Sequence[Data], key: str, registry: Registry, file: str, folder: Path
) -> tuple[Dataset, ...]:
    datasets: list[Dataset] = []
    for index, entry in enumerate(entries):
        with blame(f"{file}: {key}.{index}"):
            kind = _loader(entry, registry)
        loader = validate(kind, entry.model_extra or {}, file, f"{key}.{index}", folder)
        if entry.path and any(entry.path == d.path and loader == d.loader for d in datasets):
            raise SonoselectError(
                f"{file}: {key}.{index}: {entry.path} is listed twice. Remove one."
            )
        source = entry.source or kind.title or (entry.path.stem if entry.path else kind.name)
        if entry.path and not entry.source:
            taken, longer = {each.source for each in datasets}, f"{entry.path.parent.name}-{source}"
            source = next(n for n in (source, longer, f"{longer}-{index + 1}") if n not in taken)
        datasets.append(Dataset(loader, entry.path, source))
    return tuple(datasets)


def _loader(entry: Data, registry: Registry) -> type[Loader]:
    if entry.loader is not None:
        named = registry.find(Loader, entry.loader)
        if entry.path is not None or not named.needs_path:
            return named
    if entry.path is None:
        raise SonoselectError("`path` is missing. Add it, or pass --data.")
    loaders = registry.all(Loader)
    willing = [loader for loader in loaders if loader.recognises(entry.path)]
    willing = [loader for loader in willing if not loader.general] or willing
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
