"""A model's file: a zip archive of a description, a card, and each method's fitted state."""

import io
import json
import logging
import math
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from sonoselect.base.component import Component
from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.extractor import Extractor
from sonoselect.base.importer import Importer
from sonoselect.base.method import Fittable
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.base.segmenter import Segmenter
from sonoselect.base.step import Step
from sonoselect.base.task import Task
from sonoselect.config.plan import Plan, Variant
from sonoselect.config.preprocessing import switched_on
from sonoselect.config.schema import Masks, Preprocess
from sonoselect.io.digests import file_digest
from sonoselect.io.documents import Document, validate
from sonoselect.io.files import require_format, write_whole
from sonoselect.pipeline.calibration import Calibration
from sonoselect.pipeline.fitting import FittedMethod
from sonoselect.pipeline.model import Facts, Model
from sonoselect.pipeline.outputs import Stored
from sonoselect.pipeline.pipeline import Pipeline
from sonoselect.pipeline.segmentation import FittedSegmenter
from sonoselect.pipeline.states import pack, unpack
from sonoselect.registry.catalogue import PluginInfo, Registry, as_registry

C = TypeVar("C", bound=Component)
FORMAT = 2
DESCRIPTION, CARD, FILES = "model.json", "card.md", "files"
RESULTS = ("threshold", "inner_auc", "columns", "calibration")
# Options that a key of [preprocess] stood for in format 1, where today's default is another.
IMPLIED_BY_FORMAT_1 = {"remove_marks": {"allow_for_speckle": False}}
MAX_BYTES = 8 << 30
UNREADABLE = OSError, EOFError, KeyError, RuntimeError, TypeError, ValueError


class Part(Stored):
    """A component. A file among its options is given by its place in the archive.

    `plugin` ends in the version. `source` is the digest of a lone file, which has no version.
    """

    kind: str
    use: str
    plugin: str
    options: dict[str, Any]
    source: str = ""


class SavedVariant(Stored):
    name: str
    method: str
    component: Part
    features: dict[str, Part]
    preprocessors: list[Part]
    steps: list[Part] = []
    masks: Masks | None = None
    segmenter: str | None = None
    candidates: tuple[str, ...] = ()
    threshold: float = math.nan
    inner_auc: float = math.nan
    columns: tuple[tuple[str, ...] | None, ...] = ()
    calibration: Calibration | None = None


class Description(Stored):
    format: int = FORMAT
    facts: Facts
    task: Task
    shows_masks: bool
    members: list[SavedVariant]


def save(model: Model, path: Path, registry: Registry) -> None:
    pipeline, files, places = model.pipeline, dict[str, bytes](), dict[Path, str]()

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
        fields = type(component).model_fields
        if isinstance(component, Importer):  # Its table names the training scans.
            component = component.model_copy(update={"file": None})
        options = {fields[name].alias or name: carried(value) for name, value in component}
        return _part(registry.offer(component.kind, component.name), options)

    everything: dict[str, FittedSegmenter | FittedMethod]
    everything, members = {**pipeline.segmenters, **pipeline.methods}, []
    for index, fitted in enumerate(everything.values()):
        variant, states, results = fitted.variant, {"methods": fitted.model}, {}
        if isinstance(fitted, FittedMethod):
            states |= {"steps": fitted.steps} if fitted.steps else {}
            results = {key: getattr(fitted, key) for key in RESULTS}
        for folder, state in states.items():
            with blame(variant.title):
                files |= {f"{folder}/{index}/{name}": data for name, data in pack(state).items()}
        members.append(
            SavedVariant(
                name=variant.name,
                method=variant.method,
                component=part(variant.component),
                features={key: part(extractor) for key, extractor in variant.named.items()},
                preprocessors=list(map(part, variant.preprocessors)),
                steps=list(map(part, variant.steps)),
                masks=variant.masks,
                segmenter=variant.segmenter,
                candidates=variant.candidates,
                **results,
            )
        )
    description = Description(
        facts=model.facts, task=pipeline.task, shows_masks=pipeline.shows_masks, members=members
    )
    files |= {DESCRIPTION: description.model_dump_json().encode(), CARD: model.card.encode()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    write_whole(path, buffer.getvalue())


def load(path: Path | str, registry: Registry | Path | str | None = None) -> Model:
    """Open a saved model. No code from the file is run."""
    path, plugins = Path(path), as_registry(registry)
    if not path.is_file():
        raise SonoselectError(f"{path}: no such file. Give what `sonoselect train` wrote.")
    try:
        files = _files(path)
        stored, card = json.loads(files[DESCRIPTION]), files[CARD].decode()
        if require_format(path, stored["format"], FORMAT) == 1:
            _upgrade_from_1(stored, plugins)
        description = Description.model_validate(stored)
    except (*UNREADABLE, zipfile.BadZipFile, zlib.error) as error:
        raise SonoselectError(
            f"{path} is damaged, or is no sonoselect model. Copy it again, or retrain."
        ) from error

    unpacked = tempfile.TemporaryDirectory(prefix="sonoselect-")
    for name, data in _under(files, FILES).items():
        write_whole(Path(unpacked.name, FILES, name), data)
    segmenters, methods = {}, {}
    for index, saved in enumerate(description.members):
        with blame(f'{path}: {saved.component.kind} "{saved.name}"'):
            variant = _variant(saved, plugins, Path(unpacked.name))
            state = variant.component.upgrade(unpack(_under(files, f"methods/{index}")))
            steps = unpack(found) if (found := _under(files, f"steps/{index}")) else ()
        if isinstance(variant.component, Segmenter):
            segmenters[saved.name] = FittedSegmenter(variant, state)
        else:
            results = {key: getattr(saved, key) for key in RESULTS}
            methods[saved.name] = FittedMethod(variant, state, steps, **results)
    plan = Plan(*(tuple(each.variant for each in of.values()) for of in (methods, segmenters)))
    pipeline = Pipeline(
        plan, description.task, description.shows_masks, segmenters=segmenters, methods=methods
    )
    return Model(pipeline, description.facts, card, unpacked)


def _upgrade_from_1(stored: Document, registry: Registry) -> None:
    facts = stored["facts"]
    no_lesion = "normal" if "normal" in facts["classes"] else None
    stored["task"] = {"classes": facts["classes"], "no_lesion": no_lesion}
    stored["shows_masks"] = facts["reads_masks"]
    facts["reading"], facts["bit_depths"] = {"keep_specks": True}, [8, 12, 16]
    facts["detector"], facts["detector_features"] = facts["familiarity"], facts["witnesses"]
    for each in facts["distributions"].values():
        each["negative"], each["positive"] = each["benign"], each["malignant"]
    for member in stored["members"]:
        keys = Preprocess(**member["preprocess"]).model_extra or {}
        member["preprocessors"] = [
            _part(
                registry.offer(each.kind, each.name),
                dict(each) | IMPLIED_BY_FORMAT_1.get(each.shorthand or "", {}),
            )
            for each in switched_on(keys, registry, "", Path())
        ]


def _part(info: PluginInfo, options: Document) -> Part:
    return Part(
        kind=info.component.kind,
        use=info.component.name,
        plugin=f"{info.file.name if info.file else info.origin} {info.version}".strip(),
        options=options,
        source=file_digest(info.file) if info.file else "",
    )


def _variant(saved: SavedVariant, registry: Registry, folder: Path) -> Variant:
    def built(base: type[C], part: Part) -> C:
        try:
            info = registry.offer(part.kind, part.use)
        except SonoselectError as error:
            raise SonoselectError(
                f'needs the {part.kind} "{part.use}" from {part.plugin}. Install that plugin, or '
                f"pass --registry with a file that lists it.\n{error}"
            ) from error
        now = _part(info, {})
        is_new = part.source != now.source if part.source else part.plugin != now.plugin
        if is_new and not info.shipped:  # A release keeps the answers of its own plugins.
            message = '%s has changed since the model was trained, so "%s" may answer differently.'
            logging.getLogger("sonoselect").warning(message, part.plugin, part.use)
        component = validate(info.component, part.options, f"saved with {part.plugin}", "", folder)
        if not isinstance(component, base):
            raise SonoselectError(f"a {part.kind} cannot stand here, so the file is damaged.")
        return component

    return Variant(
        saved.name,
        saved.method,
        built(Fittable, saved.component),
        {key: built(Extractor, part) for key, part in saved.features.items()},
        tuple(built(Preprocessor, part) for part in saved.preprocessors),
        tuple(built(Step, part) for part in saved.steps),
        saved.masks,
        saved.segmenter,
        saved.candidates,
    )


def _files(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MAX_BYTES:
            raise SonoselectError(f"{path} unpacks to over {MAX_BYTES >> 30} GB. Is it a model?")
        names = archive.namelist()
        if any({"", ".."} & {*name.split("/")} or {*"\\:"} & {*name} for name in names):
            raise ValueError("a name leads out of the archive")
        return {name: archive.read(name) for name in names}


def _under(files: Mapping[str, bytes], folder: str) -> dict[str, bytes]:
    start = f"{folder}/"
    return {name[len(start) :]: data for name, data in files.items() if name.startswith(start)}
