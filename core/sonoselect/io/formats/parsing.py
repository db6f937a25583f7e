"""Which format an annotation file has, by its contents."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from sonoselect.base.errors import SonoselectError
from sonoselect.io.formats import coco, cvat, label_studio, labelme
from sonoselect.io.shapes import AnnotatedImage

MAX_BYTES = 200_000_000


class UnknownFormat(SonoselectError):
    """A file is sound, but no annotation tool wrote it."""


@contextmanager
def format_errors() -> Iterator[None]:
    try:
        yield
    except SonoselectError:
        raise
    except Exception as error:  # A missing or mistyped field can raise nearly any kind.
        raise SonoselectError(
            f"it is not a sound annotation file ({type(error).__name__}: {error!s:.120}). "
            "Export it again."
        ) from None


def parse_file(path: Path) -> list[AnnotatedImage]:
    if path.suffix.lower() == ".zip":
        return _parse_archive(path)
    _check_bytes(path.stat().st_size)
    parse = {".json": _parse_json, ".xml": _parse_xml}.get(path.suffix.lower())
    return parse(path.read_bytes()) if parse else _parse_rois({path.stem: path.read_bytes()})


def _check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise SonoselectError(
            f"it holds {count:,} bytes of annotations, and the limit is {MAX_BYTES:,}. Export "
            "fewer images to each file."
        )


def _unknown() -> UnknownFormat:
    return UnknownFormat(
        "it is not a LabelMe, COCO, CVAT, Label Studio or ImageJ file. Export one of those, or "
        "a PNG mask."
    )


def _parse_json(content: bytes) -> list[AnnotatedImage]:
    document = json.loads(content)
    if isinstance(document, dict) and "shapes" in document:
        return labelme.parse(document)
    if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
        return coco.parse(document)
    tasks = document if isinstance(document, list) else [document]
    if any(map(label_studio.is_task, tasks)):
        return label_studio.parse(tasks)
    raise _unknown()


def _parse_xml(content: bytes) -> list[AnnotatedImage]:
    from defusedxml.ElementTree import fromstring

    root = fromstring(content)
    if root.tag != "annotations":
        raise _unknown()
    return cvat.parse(root)


def _parse_rois(files: dict[str, bytes]) -> list[AnnotatedImage]:
    from sonoselect.io.formats import imagej

    return imagej.parse(files)


def _parse_archive(path: Path) -> list[AnnotatedImage]:
    """ImageJ's set of ROIs, or the one XML or JSON file in a download from CVAT."""
    with zipfile.ZipFile(path) as archive:
        members: dict[str, list[zipfile.ZipInfo]] = {".roi": [], ".xml": [], ".json": []}
        for member in archive.infolist():
            name = PurePosixPath(member.filename)
            if name.suffix.lower() in members and not name.name.startswith("._"):
                members[name.suffix.lower()].append(member)
        _check_bytes(sum(each.file_size for found in members.values() for each in found))
        if rois := members[".roi"]:
            return _parse_rois({PurePosixPath(m.filename).stem: archive.read(m) for m in rois})
        for suffix, parse in ((".xml", _parse_xml), (".json", _parse_json)):
            if len(members[suffix]) == 1:
                return parse(archive.read(members[suffix][0]))
    raise _unknown()
