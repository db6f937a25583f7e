"""Which column of a manifest means what, however its header is spelt."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from sonoselect import LABELS, Note, Problem, SonoselectError, Table, column_key
from sonoselect_plugins.loaders.labelled import need_column

Column = Literal[
    "image", "mask", "label", "patient", "lesion", "birads",
    "pixel_size_mm", "scanner", "site", "fold", "frame", "marks", "second_mask",
]  # fmt: skip

_FILE = "(s|file|files|filename|name|path|paths|filepath)?"
_ID = "(id|no|nr|num|number|code|identifier)"
# Patterns of headers with everything but letters and digits taken out.
SPELLINGS: dict[Column, str] = {
    "image": f"(image|img|picture){_FILE}|file|filename|filepath|path",
    "mask": f"(lesion|tumou?r)?(mask|segmentation){_FILE}",
    "label": "labels?|class|classlabel|classification",
    "patient": f"(patient|subject|participant){_ID}?|patid|pid|mrn|idpatient",
    "lesion": f"lesion{_ID}?",
    "birads": "(us)?birads(us|category|cat|score|class|assessment)?",
    "pixel_size_mm": "pixel(size|spacing)(in)?mm|mmperpixel",
    "scanner": f"(scanner|device|machine)({_ID}|name|model)?",
    "site": f"(site|hospital|institution)({_ID}|name)?",
    "fold": f"(k|cv)?fold{_ID}?",
    "frame": f"frame{_ID}?",
    "marks": f"marks{_FILE}",
    "second_mask": f"second(reader)?mask{_FILE}",
}
# These might be ours, but reading them as such would be a guess.
DOUBTFUL: dict[Column, str] = {
    "mask": r"(mask|segmentation)\d+|roi(file|path)?|seg",
    "patient": "patients|patientname",
    "birads": ".*birads.*",
    "pixel_size_mm": "pixel(size|spacing).*|spacing(mm)?",
}
PRIVATE: tuple[Column, ...] = ("image", "mask", "marks", "patient", "lesion", "fold")
"""Ids and files, which are never features."""


class Expected:
    """The keys that mark a row as a manifest's header."""

    def __init__(self, chosen: Collection[str]) -> None:
        self._chosen = {column_key(header) for header in chosen} - {""}

    def __contains__(self, key: object) -> bool:
        return key in self._chosen or any(spells(str(key), ours) for ours in SPELLINGS)


def spells(key: str, ours: Column) -> bool:
    return re.fullmatch(SPELLINGS[ours], key.replace("_", "")) is not None


def assign(table: Table, chosen: Mapping[str, str], words: Collection[str]) -> dict[Column, str]:
    """The key of the table's column for each of ours that it has. `words` are known labels."""
    keys = {ours: need_column(table, ours, chosen[ours]) for ours in SPELLINGS if chosen.get(ours)}
    free = [key for key in table.headers if key not in keys.values()]
    for ours in (ours for ours in SPELLINGS if ours not in chosen):
        found = [ours] if ours in free else [key for key in free if spells(key, ours)]
        if len(found) > 1:
            headers = [table.headers[key] for key in found]
            raise SonoselectError(
                f"{table.path}: each of the columns {', '.join(headers)} could be the {ours}. "
                f"Choose one {_how(ours, headers[0])}."
            )
        if found:
            keys[ours] = found[0]
    if "label" not in keys and "label" not in chosen:
        stated = [key for key in ("pathology", "diagnosis", "histology") if key in free]
        if label := next((key for key in stated if _holds_labels(table, key, words)), None):
            keys["label"] = label
    if "image" not in keys:
        raise SonoselectError(
            f"{table.path}: no column `image`; its columns are "
            f"{', '.join(table.headers.values())}. Add a header row, or name the column of "
            f"image files {_how('image', 'Your header')}."
        )
    return keys


def review(
    table: Table, keys: Mapping[Column, str], chosen: Mapping[str, str]
) -> Iterator[Note | Problem]:
    """Say which headers were taken for ours, and ask about those that nearly were."""
    for ours, key in keys.items():
        if ours not in chosen and key.replace("_", "") != ours.replace("_", ""):
            yield Note(f'{table.path.name}: the column "{table.headers[key]}" is read as `{ours}`.')
    for key, header in table.headers.items():
        if key in keys.values():
            continue
        for ours in (ours for ours in SPELLINGS if ours not in chosen and _resembles(key, ours)):
            if ours in keys:
                used = table.headers[keys[ours]]
                yield Note(f'{table.path.name}: `{ours}` is read from "{used}", not "{header}".')
            else:
                yield Problem(
                    str(table.path),
                    f'the column "{header}" may be `{ours}`. If it is, rename it or say so '
                    f'{_how(ours, header)}; if not, write {ours} = "" there.',
                )
    if table.unnamed:
        numbers = ", ".join(map(str, table.unnamed))
        yield Note(f"{table.path.name}: column {numbers} skipped: no header.")


def _holds_labels(table: Table, key: str, words: Collection[str]) -> bool:
    """Most cells, since some may say "pending"."""
    known = {word.casefold() for word in (*LABELS, *words)}
    cells = [row.cells[key].casefold() for row in table.rows if row.cells[key]]
    return not cells or 2 * sum(cell in known for cell in cells) > len(cells)


def _resembles(key: str, ours: Column) -> bool:
    squashed = key.replace("_", "")
    if spells(key, ours) or (ours in DOUBTFUL and re.fullmatch(DOUBTFUL[ours], squashed)):
        return True
    # Short names have innocent neighbours: site and side, size or sites.
    name = ours.replace("_", "")
    swapped = sorted(squashed) == sorted(name) and squashed[0] == name[0]
    close = len(name) > 5 and difflib.SequenceMatcher(None, squashed, name).ratio() > 0.85
    return swapped or close


def _how(ours: Column, header: str) -> str:
    return f'under [[data]], as in columns = {{ {ours} = "{header}" }}'
