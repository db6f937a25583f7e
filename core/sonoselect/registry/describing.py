"""What a component or a table of the experiment file says about itself."""

import inspect
import json
from dataclasses import dataclass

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
    for name, field in model.model_fields.items():
        default = "required"
        if not field.is_required():
            value = field.get_default(call_default_factory=True, validated_data=earlier)
            earlier[name] = value
            default = (
                "unset" if value is None else json.dumps(to_jsonable_python(value, fallback=str))
            )
        text = " ".join((field.description or "").split()) if explained else ""
        options.append(OptionHelp(field.alias or name, default, text))
    return options
