"""The ordered preprocessors of an experiment: `[preprocess]` keys, the list, and the defaults."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sonoselect.base.errors import SonoselectError, suggest
from sonoselect.base.preprocessor import Preprocessor
from sonoselect.config.schema import Preprocess
from sonoselect.io.documents import validate
from sonoselect.registry.catalogue import Registry


def switched_on(
    keys: Mapping[str, Any], registry: Registry, file: str, folder: Path
) -> list[Preprocessor]:
    """The preprocessors that keys of `[preprocess]` ask for, in the registry's order."""
    kinds = {kind.shorthand: kind for kind in registry.all(Preprocessor) if kind.shorthand}
    if unknown := sorted(set(keys) - set(kinds)):
        hint = suggest(unknown[0], [*kinds, *Preprocess.model_fields])
        raise SonoselectError(f"{file}: preprocess.{unknown[0]}: unknown key. {hint}")
    chosen = []
    for key, kind in kinds.items():
        if (value := keys.get(key)) is None or value is False:
            continue
        if value is not True and key not in kind.model_fields:
            raise SonoselectError(f"{file}: preprocess.{key}: give true or false, not {value!r}.")
        options = {} if value is True else {key: value}
        chosen.append(validate(kind, options, file, "preprocess", folder))
    return chosen


def with_defaults(
    chosen: Sequence[Preprocessor], keys: Mapping[str, Any], registry: Registry
) -> tuple[Preprocessor, ...]:
    """The chosen preprocessors, then those that are on unless the experiment mentions them."""
    defaults = [
        kind()
        for kind in registry.all(Preprocessor)
        if kind.by_default and kind.shorthand not in keys and kind not in map(type, chosen)
    ]
    return (*chosen, *defaults)
