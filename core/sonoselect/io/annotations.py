"""Annotation files: which of their shapes are the lesion of an image."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePosixPath

from sonoselect.base.errors import SonoselectError, some, suggest
from sonoselect.base.reading import how_to_state
from sonoselect.io.digests import file_digest
from sonoselect.io.findings import MAX_FINDINGS, Finding
from sonoselect.io.formats.parsing import UnknownFormat, format_errors, parse_file
from sonoselect.io.shapes import (
    ANNOTATION_SUFFIXES,
    NAME_PARTS,
    AnnotatedImage,
    Shape,
    Size,
    check_shape,
)

LESION = "lesion"
"""The category that `segment` writes."""
DIAGNOSES = {"benign", "malignant"}
"""Categories that are all lesions."""
_IMAGE_SUFFIX = re.compile(r"(?i)\.(png|jpe?g|bmp|tiff?|dcm|dicom)$")


class ParsedFile:
    """The images of one file, indexed by name."""

    def __init__(self, images: list[AnnotatedImage]) -> None:
        self.images = images
        self.categories = _categories([shape for image in images for shape in image.shapes])
        self.is_about_one_image = len(images) == 1 and images[0].name is None
        self._by_key: dict[str, list[AnnotatedImage]] = {}
        for image in images:
            self._by_key.setdefault(_key(_parts(image.name or "")[0]), []).append(image)

    def entries(self, image: Path | None) -> list[AnnotatedImage]:
        """Those that have this image's name, in any format, and agree most with its path."""
        if self.is_about_one_image or image is None:
            return self.images
        own = _parts(image.absolute().as_posix())
        named = [e for e in self._by_key.get(_key(own[0]), ()) if not _is_namesake(e, image)]

        def agreement(entry: AnnotatedImage) -> tuple[int, bool]:
            listed = _parts(entry.name or "")
            pairs = zip(listed[1:], own[1:], strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), listed[0] == own[0]

        best = max(map(agreement, named), default=None)
        return [entry for entry in named if agreement(entry) == best]


class AnnotationFiles:
    """For a loader: among these files, those that an annotation tool wrote about each image."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._named: dict[tuple[Path, str], list[Path]] = {}
        self._listing: dict[Path, list[tuple[Path, ParsedFile]]] = {}
        self._used: set[Path] = set()
        for file in files:
            if file.suffix.lower() not in ANNOTATION_SUFFIXES or not file.is_file():
                continue
            parsed = _parsed(file, file_digest(file))
            if isinstance(parsed, ParsedFile) and not parsed.is_about_one_image:
                self._listing.setdefault(file.parent, []).append((file, parsed))
            elif not isinstance(parsed, UnknownFormat):  # Reading a damaged one reports it.
                stem = re.sub(r"(?i)[ _.-](mask|seg|roi|roiset)$", "", file.stem)
                self._named.setdefault((file.parent, _key(stem)), []).append(file)

    def of(self, image: Path) -> tuple[Path, ...]:
        """Those beside the image that have its name, or else those above it that list it."""
        above = [each for folder in image.parents for each in self._listing.get(folder, ())]
        named = self._named.get((image.parent, _key(image.name)))
        found = tuple(named or [file for file, parsed in above if parsed.entries(image)])
        self._used.update(found)
        return found

    def unused(self, files: Iterable[Path]) -> list[Path]:
        return [file for file in files if file not in self._used]


def open_annotations(path: Path) -> ParsedFile:
    """A file is parsed once in each process, however many images it covers."""
    parsed = _parsed(path, file_digest(path))
    if isinstance(parsed, SonoselectError):
        raise SonoselectError(str(parsed))
    return parsed


def read_annotations(
    path: Path, image: Path | None, size: Size, frame: int | None, wanted: Sequence[str]
) -> list[Finding]:
    """The pixels of each shape that marks this image's lesion. `wanted` are its categories."""
    file = open_annotations(path)
    entry = _entry(file, image)
    if entry.size is not None:
        check_shape(entry.size, size)
    shapes = _in_frame(entry.shapes, frame)
    # An ImageJ archive may hold a ROI for each image, under the image's name.
    named = [s for s in shapes if image and _key(s.category) == _key(image.name)]
    shapes = named if named and file.is_about_one_image else _lesions(shapes, file, wanted)
    if len(shapes) > MAX_FINDINGS:
        raise SonoselectError(f"it has {len(shapes)} shapes for one image. Keep the lesion's.")
    with format_errors():
        findings = [Finding(shape.draw(size), shape.is_box) for shape in shapes if shape.draw]
    if shapes and not findings:
        raise SonoselectError(
            "it marks the image with points or open lines only. Draw a polygon, an ellipse, a "
            "brush mask or a box."
        )
    return findings


def _entry(file: ParsedFile, image: Path | None) -> AnnotatedImage:
    entries = file.entries(image)
    if image is None and len(entries) != 1:
        raise SonoselectError(
            f"it covers {len(entries)} images, and this one has no name. Give the image's file."
        )
    name = image.name if image else "the image"
    if not entries:
        listed = some([each.name or "" for each in file.images], 3) or "no image"
        raise SonoselectError(
            f'it does not list "{name}", but {listed}. Give the image the name that it had in '
            "the annotation tool; or, if it was not annotated, leave its mask empty."
        )
    if len(entries) > 1:
        listed = some([each.name or "" for each in entries], 3)
        raise SonoselectError(
            f'it lists "{name}" {len(entries)} times ({listed}). Keep one, or put the images in '
            "the folders that it names."
        )
    if entries[0].fault:
        raise SonoselectError(f'"{name}": {entries[0].fault}')
    return entries[0]


def _in_frame(shapes: list[Shape], frame: int | None) -> list[Shape]:
    if frame is None and len({shape.frame for shape in shapes} - {None}) > 1:
        raise SonoselectError("it annotates several frames. Add a `frame` column to the manifest.")
    return [shape for shape in shapes if frame is None or shape.frame in (None, frame)]


def _lesions(shapes: list[Shape], file: ParsedFile, wanted: Sequence[str]) -> list[Shape]:
    known = file.categories
    if not wanted:
        if len(known) > 1 and not known.keys() <= DIAGNOSES:
            names = sorted(known.values())
            raise SonoselectError(
                f"it has the categories {some(names, 8)}. State which is the lesion, or a list of "
                f"them: {how_to_state('lesion_category', repr(known.get(LESION, names[0])))}"
            )
        return shapes
    keys = {_folded(name) for name in wanted}
    if keys.isdisjoint(known):
        if known.keys() <= {"", LESION}:
            return shapes
        if len(file.images) > 1:
            raise SonoselectError(
                f'it has no shape of the `lesion_category` "{wanted[0]}". '
                + suggest(wanted[0], known.values())
            )
    return [shape for shape in shapes if _folded(shape.category) in keys]


def _categories(shapes: list[Shape]) -> dict[str, str]:
    """Those of the shapes that have an area, each under its folded spelling."""
    return {_folded(shape.category): shape.category or '""' for shape in shapes if shape.draw}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().strip()


def _parts(name: str) -> list[str]:
    """A file's name, and then the folders above it."""
    return _folded(name).replace("\\", "/").split("/")[::-1][:NAME_PARTS]


def _key(name: str) -> str:
    """Tools annotate a copy in another format, and Label Studio rewrites "a (1)" as "a_1"."""
    return re.sub(r"[^-\w.]", "", _IMAGE_SUFFIX.sub("", _folded(name)).replace(" ", "_"))


def _is_namesake(entry: AnnotatedImage, image: Path) -> bool:
    """Whether the entry is about another file of this name, in a neighbouring folder."""
    folder = PurePosixPath((entry.name or "").replace("\\", "/")).parent.name
    other = image.absolute().parent.parent / folder / image.name
    return bool(folder) and other.is_file() and file_digest(other) != file_digest(image)


@lru_cache(maxsize=16)
def _parsed(path: Path, _contents: str) -> ParsedFile | SonoselectError:
    """An error is kept too, so that a large, damaged file is not parsed again for each image."""
    try:
        with format_errors():
            return ParsedFile(parse_file(path))
    except SonoselectError as error:
        return error
