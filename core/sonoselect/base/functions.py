"""Decorators that make a component from a plain function."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from pydantic import create_model

from sonoselect.base.component import Component
from sonoselect.base.extractor import Extracted, Extractor
from sonoselect.base.method import FeatureClassifier

C = TypeVar("C", bound=Component)
Extract = Callable[..., Extracted]


@overload
def extractor(function: Extract, /) -> type[Extractor]: ...
@overload
def extractor(*, needs_mask: bool) -> Callable[[Extract], type[Extractor]]: ...
def extractor(function: Extract | None = None, /, *, needs_mask: bool = True) -> Any:
    """Make an extractor from `def name(scan, option=default, ...)`."""

    def build(function: Extract) -> type[Extractor]:
        options = list(inspect.signature(function, eval_str=True).parameters.values())[1:]

        class FromFunction(Extractor):
            def needs_mask(self) -> bool:
                return needs_mask

            def extract(self, scan: Any) -> Extracted:
                return function(scan, **{each.name: getattr(self, each.name) for each in options})

        return _component(FromFunction, function, options)

    return build if function is None else build(function)


def classifier(function: Callable[..., Any], /) -> type[FeatureClassifier]:
    """Make a classifier from `def name(option=default, ...)`, which returns an estimator."""
    options = list(inspect.signature(function, eval_str=True).parameters.values())

    class FromFunction(FeatureClassifier):
        def estimator(self, context: Any) -> Any:
            return function(**{each.name: getattr(self, each.name) for each in options})

    return _component(FromFunction, function, options)


def _component(
    base: type[C], function: Callable[..., Any], options: list[inspect.Parameter]
) -> type[C]:
    def field(option: inspect.Parameter) -> tuple[Any, Any]:
        required = option.default is option.empty
        implied = Any if required or option.default is None else type(option.default)
        annotation = implied if option.annotation is option.empty else option.annotation
        return annotation, ... if required else option.default

    fields: dict[str, Any] = {option.name: field(option) for option in options}
    made = create_model(
        function.__name__,
        __base__=base,
        __module__=function.__module__,
        __doc__=function.__doc__,
        **fields,
    )
    made.name = function.__name__.replace("_", "-")
    return made
