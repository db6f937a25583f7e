"""The copy of a model that may leave this machine. It answers as the original does."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.pipeline.archive import FILES, save
from sonoselect.pipeline.model import Model
from sonoselect.registry.catalogue import Registry
from sonoselect.reporting.tracking.sharing import Sharing, is_plain_option

# Shorter ids, such as "12" or "0.5", are also in every model as ordinary numbers and options.
SHORTEST_ID = 4
REMEDY = "To send it as it is, pass --set tracking.pseudonyms=false"


def save_shared(model: Model, file: Path, sharing: Sharing, registry: Registry) -> None:
    """Of the loaders' options it keeps the numbers. What it needs in order to answer cannot be
    replaced, so a model is refused if that may name a scan."""
    data = [
        {key: v for key, v in options.items() if key == "use" or is_plain_option(v)}
        for options in model.facts.data
    ]
    if any(sharing.method(each.name) != each.name for each in model.pipeline.plan.everything()):
        raise SonoselectError(f"its sweep has values that may be names of files. {REMEDY}")
    save(replace(model, facts=model.facts.model_copy(update={"data": data})), file, registry)
    with zipfile.ZipFile(file) as archive:
        if any(name.startswith(f"{FILES}/") for name in archive.namelist()):
            raise SonoselectError(f"it carries a file of yours, which may name patients. {REMEDY}")
        texts = set(_texts(archive))
    for name in sorted(texts & sharing.identifiers):
        if len(name) >= SHORTEST_ID + 2 * name.isdecimal():
            raise SonoselectError(f'its options or fitted state hold the name "{name}". {REMEDY}')


def _texts(archive: zipfile.ZipFile) -> Iterator[str]:
    """All strings in the description and in the fitted states, some of which are archives."""
    for name in archive.namelist():
        if name.endswith(".json"):
            yield from re.findall(r'(?<=")[^"\\]+(?=\\*")', archive.read(name).decode())
        elif name.endswith(".npy") and (array := np.load(archive.open(name))).dtype.kind == "U":
            yield from array.ravel().tolist()
        elif name.endswith(".skops"):
            yield from _texts(zipfile.ZipFile(io.BytesIO(archive.read(name))))
