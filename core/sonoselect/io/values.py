"""The cells of a table as labels, BI-RADS categories and numbers."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from sonoselect.base.errors import SonoselectError
from sonoselect.base.samples import BIRADS, LABELS, Label

UNSAVED = "#UNSAVED!"
"""Stands for a formula that has no saved value."""
ANY_OTHER = "*"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_ERROR = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|CALC!|UNSAVED!)|#{3,}")
_BLANKS = frozenset(
    ("", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null")
) | {"none", "unknown", "not available", "not applicable"}
_LABELS: dict[str, Label] = {
    **dict.fromkeys(("normal", "n"), "normal"),
    **dict.fromkeys(("benign", "b", "0"), "benign"),
    **dict.fromkeys(("malignant", "malign", "m", "1"), "malignant"),
}
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5", "vi": "6"}


def is_blank(text: str) -> bool:
    """Whether a cell is empty or says so, like NA."""
    return plain(text) in _BLANKS


def refuse_error(text: str, column: str) -> None:
    """Stop at a cell that shows a spreadsheet's error in place of a value."""
    if text == UNSAVED:
        raise SonoselectError(
            f"its {column} is a formula with no saved value. Open the workbook and save it."
        )
    if _ERROR.fullmatch(text):
        raise SonoselectError(f"its {column} is a spreadsheet's error, {text}. Correct it.")


def parse_label(
    text: str, words: Mapping[str, str] | None = None, classes: Sequence[str] = LABELS
) -> Label | None:
    """A label, or None for a blank.

    `words` are the user's own, and come first; "*" among them takes whatever else is no class.

    >>> parse_label("Malignant"), parse_label("B"), parse_label("2", {"2": "malignant"})
    ('malignant', 'benign', 'malignant')
    """
    word, is_standard = plain(text), set(classes) <= set(LABELS)
    names = {plain(name): name for name in (LABELS if is_standard else classes)}
    own = {plain(key): names.get(plain(name), name) for key, name in (words or {}).items()}
    if word in own or word in names:
        return own.get(word) or names.get(word)
    if word in _BLANKS:
        return None
    # Beside other numbers or other classes, 0 and 1 could mean anything.
    other_numbers = any(key.isdigit() and _LABELS.get(key) != own[key] for key in own)
    is_doubtful = word.isdigit() and (other_numbers or not is_standard)
    if _LABELS.get(word) in names and not is_doubtful:
        return names[_LABELS[word]]
    if ANY_OTHER in own:
        return own[ANY_OTHER]
    raise SonoselectError(unknown_label(" ".join(text.split()), classes))


def unknown_label(text: str, classes: Sequence[str]) -> str:
    """What to do about a label that is no class."""
    is_standard = set(classes) <= set(LABELS)
    if is_standard and plain(text).lstrip("-").isdigit():
        return (
            f'the label "{text}" is ambiguous: numbers other than 0 (benign) and 1 (malignant) '
            "have no agreed meaning. Write the words, or give every number its meaning under "
            '[[data]], as in labels = { 1 = "benign", 2 = "malignant" }.'
        )
    known = "benign, malignant or normal" if is_standard else " or ".join(classes)
    example = "benign" if is_standard else classes[0]
    return (
        f'"{text}" is not a label. Write {known}; or give its meaning under [[data]], as in '
        f'labels = {{ "{text}" = "{example}" }}; or leave such rows out with an [[exclude]] '
        "table; or list your own words in `classes`."
    )


def parse_birads(text: str) -> str | None:
    """One of `BIRADS`, or None for a blank.

    >>> parse_birads("BI-RADS 4A"), parse_birads("4.0")
    ('4a', '4')
    """
    if is_blank(text):
        return None
    word = re.sub(r"^(bi\W?rads|br)?\W*(us|category|cat)?[\s:._-]*(?=\w)", "", plain(text))
    found = re.fullmatch(r"(\d|[iv]+)(?:[.,]0+)?[\s._-]?\(?([abc]?)\)?", word)
    category = _ROMAN.get(found[1], found[1]) + found[2] if found else ""
    if category not in BIRADS or text.lstrip().startswith(("-", "<", ">", "≤", "≥")):
        raise SonoselectError(
            f'"{text}" is not a BI-RADS category. Write one of {", ".join(BIRADS)}, or nothing.'
        )
    return category


def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None for a blank.

    >>> parse_number("0,075"), parse_number("7.5E-2")
    (0.075, 0.075)
    """
    if is_blank(text):
        return None
    word = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", word):
        raise SonoselectError(
            f'"{text}" is ambiguous: its comma may mark decimals or thousands. '
            f"Write {word.replace(',', '.')} or {word.replace(',', '')}."
        )
    if not is_number(word) or not math.isfinite(number := float(word.replace(",", "."))):
        raise SonoselectError(
            f'"{text}" is not a number. Write it like 0.075, with no unit or thousands separator.'
        )
    return number


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


@lru_cache(maxsize=1 << 12)  # Most columns repeat a few words.
def plain(text: str) -> str:
    """A cell as it is compared: in lower case with single spaces, and 1.0 as 1."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", word)
