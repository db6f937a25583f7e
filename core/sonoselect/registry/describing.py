"""What a component or a table of the experiment file says about itself."""

import ast
import inspect
import json
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


@dataclass(frozen=True)
class OptionHelp:
    name: str
    default: str
    help: str


def summary_of(model: type[BaseModel]) -> str:
    return " ".join(inspect.cleandoc(model.__doc__ or "").partition("\n\n")[0].split())


def options_of(model: type[BaseModel], explained: bool = True) -> list[OptionHelp]:
    options, earlier = [], dict[str, object]()
    docstrings = _attribute_docstrings(model) if explained else {}
    for name, field in model.model_fields.items():
        default = "required"
        if not field.is_required():
            value = field.get_default(call_default_factory=True, validated_data=earlier)
            earlier[name] = value
            default = (
                "unset" if value is None else json.dumps(to_jsonable_python(value, fallback=str))
            )
        text = (
            " ".join((field.description or docstrings.get(name, "")).split()) if explained else ""
        )
        options.append(OptionHelp(field.alias or name, default, text))
    return options


def _attribute_docstrings(model: type[BaseModel]) -> dict[str, str]:
    """pydantic can read these too, but for every class on import, a third of the start-up time."""
    found = {}
    for kind in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        with suppress(OSError, TypeError, SyntaxError):  # It has no source of its own.
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
            for first, second in pairwise(getattr(definition, "body", ())):
                match first, second:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found
