"""TOML documents: reading, overriding and validating them with messages that name the key."""

import copy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from sonoselect.base.errors import SonoselectError, suggest

M = TypeVar("M", bound=BaseModel)
Document = dict[str, Any]

MAX_BYTES = 1_000_000


def read_toml(path: Path) -> Document:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SonoselectError(f"{path}: larger than {MAX_BYTES:,} bytes. Is it the right file?")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SonoselectError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise SonoselectError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise SonoselectError(f"{path}: nested too deeply. Is it the right file?") from error
    except tomllib.TOMLDecodeError as error:
        raise SonoselectError(
            f"{path}: {error}. In TOML, text takes straight quotes, decimals a point, true and "
            "false lower case, and a Windows path single quotes: 'C:\\scans'."
        ) from error


def parse_setting(setting: str) -> tuple[str, Any]:
    """`KEY=VALUE`, with the value read as TOML or else as text."""
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise SonoselectError(f"--set {setting}: write KEY=VALUE, such as protocol.folds=5.")
    try:
        return key.strip(), tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), text.strip()


def with_settings(document: Document, settings: Mapping[str, Any]) -> Document:
    """A copy with dotted keys set. A number in a key indexes a list, as in `data.0.loader`."""
    document = copy.deepcopy(document)
    for key, value in settings.items():
        node: Any = document
        *parents, last = key.split(".")
        for depth, part in enumerate([*parents, last]):
            index: Any = part
            if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
                index = int(part)
            elif not isinstance(node, dict):
                above = ".".join(parents[:depth])
                what = "has no such entry; they count from 0" if isinstance(node, list) else ""
                raise SonoselectError(f"cannot set {key}: {above} {what or 'is not a table'}.")
            if depth == len(parents):
                node[index] = value
            else:
                node = node[index] if isinstance(node, list) else node.setdefault(index, {})
    return document


def validate(
    model: type[M], values: Any, file: str, prefix: str = "", folder: Path | None = None
) -> M:
    """The validated model, or an error with a line for each bad key."""
    try:
        return model.model_validate(values, context={"folder": folder or Path(), "key": prefix})
    except ValidationError as error:
        lines: dict[str, list[str]] = {}
        for fault in error.errors():
            path = _keys(values, fault["loc"], fault["type"] == "missing")
            if fault["type"] == "extra_forbidden":
                message = f"unknown key. {suggest(path[-1], _fields(model, path[:-1]))}"
            elif fault["type"] == "missing":
                message = "missing. Add it."
            elif fault["type"] == "value_error":
                message = fault["msg"].removeprefix("Value error, ")
                message += "" if message.endswith((".", "?")) else "."
            else:
                message = f"{fault['msg'].replace('Input should', 'should')}, not "
                message += f"{fault['input']!r:.60}."
            lines.setdefault(".".join(filter(None, [prefix, *path])), []).append(message)
        raise SonoselectError(
            "\n".join(
                ": ".join(filter(None, [file, key, " Or it ".join(messages)]))
                for key, messages in lines.items()
            )
        ) from error


def _keys(values: Any, location: tuple[int | str, ...], missing: bool) -> list[str]:
    """The keys that the user wrote, without pydantic's names for the arms of a union."""
    keys = []
    for part in location:
        if (isinstance(values, dict) and part in values) or (
            isinstance(values, list) and isinstance(part, int)
        ):
            values = values[part]  # type: ignore[index]
            keys.append(str(part))
    return [*keys, str(location[-1])] if missing else keys


def _fields(model: type[BaseModel], path: list[str]) -> list[str]:
    for key in path:
        if field := model.model_fields.get(key):
            inner = [field.annotation, *get_args(field.annotation)]
            models = [each for each in inner if isinstance(each, type)]
            model = next((each for each in models if issubclass(each, BaseModel)), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def flatten(table: Mapping[str, Any], prefix: str = "") -> Document:
    """Nested tables as dotted keys."""
    flat: Document = {}
    for key, value in table.items():
        nested = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat
