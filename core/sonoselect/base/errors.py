"""Errors that a user can act on."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb


class SonoselectError(Exception):
    """A fault in the input. The message says what, where and what to do."""


class PluginError(SonoselectError):
    """A plugin failed, or returned something that it must not."""


class MissingMask(SonoselectError):
    """A component needs the lesion's contour, and the scan has none."""

    @classmethod
    def of(cls, has_box: bool) -> "MissingMask":
        if has_box:
            return cls(
                "needs the lesion's contour, and this scan's mask is a box. Give it a contour, or "
                "use an experiment with a segmenter, such as the `best` preset."
            )
        return cls("needs a mask, and this scan has none or an empty one. Give it one.")


def suggest(word: str, known: Iterable[str]) -> str:
    """The closest known name as a question, or else all of them."""
    names = sorted(known)
    by_lower = {name.lower(): name for name in names}
    if close := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f'Did you mean "{by_lower[close[0]]}"?'
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def some(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """The first few of a list that may be long."""
    rest = f"{separator}and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def describe(error: BaseException) -> str:
    """An unexpected exception on one line, with the last place outside any library."""
    frames = [
        frame
        for frame in extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", str(Path(__file__).parents[1])))
    ]
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames[:1]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Name the plugin, fold or sample in whatever goes wrong inside."""
    try:
        yield
    except SonoselectError as error:
        raise type(error)(f"{culprit}: {error}") from error
    except SystemExit as error:
        message = f"{culprit}: it tried to end the program. Raise an exception in place of"
        raise PluginError(f"{message} {describe(error)}") from error
    except Exception as error:
        raise PluginError(f"{culprit}: {describe(error)}") from error
