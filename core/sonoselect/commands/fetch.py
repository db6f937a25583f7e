"""Downloading a public set."""

from pathlib import Path

from sonoselect.base.errors import SonoselectError, suggest
from sonoselect.base.loader import Loader
from sonoselect.config.study import PathLike
from sonoselect.io.download import download
from sonoselect.registry.catalogue import Registry, as_registry


def fetch(
    name: str, out: PathLike | None = None, registry: Registry | PathLike | None = None
) -> tuple[Path, str]:
    """Download and verify a public set into `out`, by default a folder of its name.

    Returns the path to pass as data, and the licence and citation.
    """
    loaders = {each.name: each for each in as_registry(registry).all(Loader) if each.downloads}
    if name not in loaders:
        raise SonoselectError(f'no set "{name}" can be downloaded. {suggest(name, loaders)}')
    download(loaders[name].downloads, folder := Path(out or name))
    return folder, loaders[name].credit
