"""A model's file: a zip archive of a description, a card, and each method's fitted state."""

import io
import logging
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sonoselect.base.component import Component
from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.extractor import Extractor
from sonoselect.base.method import Method
from sonoselect.config.methods import Variant
from sonoselect.evaluation.record import Stored
from sonoselect.io.digests import file_digest
from sonoselect.io.documents import validate
from sonoselect.io.files import write_whole
from sonoselect.io.reading import Preprocess
from sonoselect.pipeline.pipeline import Member, Panel
from sonoselect.pipeline.reference import Distributions, Familiarity
from sonoselect.pipeline.states import pack, unpack
from sonoselect.registry.catalogue import Offer, Registry

FORMAT = 1
DESCRIPTION, CARD, FILES = "model.json", "card.md", "files"
MAX_BYTES = 8 << 30


class Part(Stored):
    """A component. A file among its options is given by its place in the archive.

    `source` is the digest of a plugin that is a lone file, and so has no version.
    """

    kind: str
    use: str
    plugin: str
    options: dict[str, Any]
    source: str = ""


class SavedMember(Stored):
    name: str
    method: str
    component: Part
    features: dict[str, Part]
    preprocess: Preprocess
    candidates: tuple[str, ...]
    threshold: float
    inner_auc: float


class Facts(Stored):
    """All of a model that is not a fitted method. `method` is the one that it answers with.

    `witnesses` are the members whose features `familiarity` reads, with those features' names.
    """

    name: str
    classes: tuple[str, ...]
    method: str
    threshold: float
    reads_masks: bool
    versions: dict[str, str]
    witnesses: dict[str, list[str]]
    familiarity: Familiarity
    distributions: dict[str, Distributions]


class _Versioned(BaseModel):
    format: int


class Description(Stored):
    format: int = FORMAT
    facts: Facts
    points: dict[str, str]
    members: list[SavedMember]


@dataclass(frozen=True)
class Contents:
    """`unpacked` holds the options' files for as long as the model lives."""

    facts: Facts
    panel: Panel
    card: str
    unpacked: tempfile.TemporaryDirectory[str] | None = None


def write_model(path: Path, contents: Contents, registry: Registry) -> None:
    files: dict[str, bytes] = {}
    places: dict[Path, str] = {}

    def carried(value: Any) -> Any:
        if isinstance(value, list):
            return [carried(item) for item in value]
        if not isinstance(value, Path):
            return to_jsonable_python(value)
        place = places.setdefault(value, f"{FILES}/{len(places)}/{value.name}")
        for file in (each for each in (value, *value.rglob("*")) if each.is_file()):
            files[(PurePosixPath(place) / file.relative_to(value)).as_posix()] = file.read_bytes()
        return place

    def part(component: Component) -> Part:
        offer, fields = registry.offer(component.kind, component.name), type(component).model_fields
        plugin = offer.file.name if offer.file else offer.origin
        options = {fields[name].alias or name: carried(value) for name, value in component}
        plugin = f"{plugin} {offer.version}".strip()
        return Part(
            kind=component.kind,
            use=component.name,
            plugin=plugin,
            options=options,
            source=_source(offer),
        )

    members = []
    for index, (name, member) in enumerate(contents.panel.members.items()):
        variant = member.variant
        with blame(f'{variant.component.kind} "{name}"'):
            files |= {f"methods/{index}/{file}": data for file, data in pack(member.model).items()}
        members.append(
            SavedMember(
                name=name,
                method=variant.method,
                component=part(variant.component),
                features={key: part(extractor) for key, extractor in variant.named.items()},
                preprocess=variant.preprocess.for_pixels(),
                candidates=variant.candidates,
                threshold=member.threshold,
                inner_auc=member.inner_auc,
            )
        )
    description = Description(
        facts=contents.facts, points=dict(contents.panel.points), members=members
    )
    files |= {DESCRIPTION: description.model_dump_json().encode(), CARD: contents.card.encode()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    write_whole(path, buffer.getvalue())


def read_model(path: Path, registry: Registry) -> Contents:
    try:
        files = _files(path)
        if (version := _Versioned.model_validate_json(files[DESCRIPTION]).format) > FORMAT:
            raise SonoselectError(
                f"{path} has format {version}, and this release reads {FORMAT}. Upgrade sonoselect."
            )
        description, card = (
            Description.model_validate_json(files[DESCRIPTION]),
            files[CARD].decode(),
        )
    except (FileNotFoundError, IsADirectoryError) as error:
        raise SonoselectError(
            f"{path}: no such file. Give what `sonoselect train` wrote."
        ) from error
    except (
        OSError,
        EOFError,
        KeyError,
        RuntimeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise _damaged(path) from error

    unpacked = tempfile.TemporaryDirectory(prefix="sonoselect-")
    for name, data in _under(files, FILES):
        write_whole(Path(unpacked.name, FILES, name), data)
    members = {}
    for index, saved in enumerate(description.members):
        with blame(f'{path}: {saved.component.kind} "{saved.name}"'):
            method = _built(saved.component, registry, Path(unpacked.name))
            named = {k: _built(p, registry, Path(unpacked.name)) for k, p in saved.features.items()}
            model = unpack(dict(_under(files, f"methods/{index}")))
        if not isinstance(method, Method) or not all(
            isinstance(e, Extractor) for e in named.values()
        ):
            raise _damaged(path)
        variant = Variant(
            saved.name, saved.method, method, named, saved.preprocess, False, saved.candidates
        )
        members[saved.name] = Member(variant, model, saved.threshold, saved.inner_auc)
    facts = description.facts
    return Contents(facts, Panel(members, description.points, facts.classes), card, unpacked)


def _source(offer: Offer) -> str:
    return file_digest(offer.file) if offer.file else ""


def _damaged(path: Path) -> SonoselectError:
    return SonoselectError(
        f"{path} is damaged, or is no sonoselect model. Copy it again, or retrain."
    )


def _files(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
            raise SonoselectError(f"{path} unpacks to over {MAX_BYTES >> 30} GB. Is it a model?")
        if any(
            {"", ".."} & {*name.split("/")} or {*"\\:"} & {*name} for name in archive.namelist()
        ):
            raise _damaged(path)
        return {name: archive.read(name) for name in archive.namelist()}


def _under(files: Mapping[str, bytes], folder: str) -> Iterator[tuple[str, bytes]]:
    for name, data in files.items():
        if name.startswith(f"{folder}/"):
            yield name.removeprefix(f"{folder}/"), data


def _built(part: Part, registry: Registry, folder: Path) -> Any:
    if not any(
        (o.component.kind, o.component.name) == (part.kind, part.use) for o in registry.offers
    ):
        failed = "".join(
            f"\n{each.origin} failed to load: {each.reason}" for each in registry.failures
        )
        raise SonoselectError(
            f'needs the {part.kind} "{part.use}" from {part.plugin}. Install that plugin, or pass '
            f"--registry with a file that lists it.{failed}"
        )
    offer = registry.offer(part.kind, part.use)
    if part.source and part.source != _source(offer):
        message = '%s has changed since the model was trained, so "%s" may answer differently.'
        logging.getLogger("sonoselect").warning(message, part.plugin, part.use)
    return validate(offer.component, part.options, f"saved with {part.plugin}", folder=folder)
