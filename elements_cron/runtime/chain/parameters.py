"""What fills the parameters of a task's function or a job's `run`: the `Tick`, and FastAPI's dependencies."""

import sys
from collections.abc import Callable
from functools import partial
from inspect import Parameter, ismethod
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from elements_cron.runtime.annotations import Undefined, evaluated, signature_of
from elements_cron.runtime.chain.dependencies import Dependencies
from elements_cron.runtime.tick import Tick

_OPEN = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}
_FOR_JOBS = "write `run(self)` or `on_failure(self, error)`, and use the job's fields and `self.context`"
_ANYTHING = [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("keywords", Parameter.VAR_KEYWORD)]


class Parameters(NamedTuple):
    """`tick` is the parameter that takes the `Tick`. Its `kind` says whether to pass that by position."""

    tick: Parameter | None
    dependencies: Dependencies | None


class _Layer(NamedTuple):
    """The parameters of a function, or of one of its decorators, that call for a value."""

    wanted: list[Parameter]
    takes_keywords: bool  # The decorators above it pass them on.


def read_parameters(owner: str, function: Callable[..., object], *, given: int = 0) -> Parameters:
    """Raises `TypeError` for one that nothing can fill. A job's method is `given` its first few, and takes no tick."""
    layers = _layers(owner, function, given)
    markers = {each.name: (each, layer) for layer in layers for each in layer.wanted if _is_dependency(each.default)}
    for parameter, layer in markers.values():
        if not layer.takes_keywords or parameter.kind is Parameter.POSITIONAL_ONLY:
            raise TypeError(
                f"{owner} can't be given its dependency {parameter.name!r} by keyword. Have its decorator pass on "
                "**kwargs, and put no / after that parameter."
            )
    layer = next((layer for layer in layers if layer.wanted), layers[0])
    wanted = [each for each in layer.wanted if each.name not in markers]
    tick = None if given else _tick_among(wanted, may_guess=layer.takes_keywords)
    # A decorator that passes its arguments on may add any others, so those are no reason to refuse.
    if layer is layers[0] and (unfilled := [each for each in wanted if each is not tick]):
        advice = _FOR_JOBS if given else "take `tick: Tick`, or bind it with functools.partial"
        raise TypeError(
            f"{owner} has a parameter {unfilled[0].name!r} that nothing can fill. Declare it with FastAPI's Depends, "
            f"or {advice}."
        )
    if tick and not layer.takes_keywords:
        tick = tick.replace(kind=Parameter.POSITIONAL_ONLY)
    return Parameters(tick, Dependencies(owner, [each for each, _ in markers.values()]) if markers else None)


def _layers(owner: str, function: Any, given: int) -> list[_Layer]:
    """From the outermost decorator inwards, for as long as each passes its arguments on."""
    layers: list[_Layer] = []
    bound: set[str] = set()
    takes_keywords, follow_wrapped = True, False
    while True:
        bound.update(function.keywords if isinstance(function, partial) else ())
        try:
            parameters = list(signature_of(function, follow_wrapped=follow_wrapped).parameters.values())
        except (TypeError, ValueError):  # Some functions written in C, and some mocks, have no signature.
            parameters = _ANYTHING
        kinds = {each.kind for each in parameters}
        by_position = [each for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        if not layers and len(by_position) < given and Parameter.VAR_POSITIONAL not in kinds:
            raise TypeError(f"{owner} has too few parameters. Give it `self` first.")
        left = (each for each in parameters if each.kind not in _OPEN and each not in by_position[:given])
        read = [_read(owner, each, function) for each in left if each.name not in bound]
        layers.append(
            _Layer([each for each in read if _is_wanted(each) or (_is_tick(each) and not given)], takes_keywords)
        )
        takes_keywords &= Parameter.VAR_KEYWORD in kinds
        if follow_wrapped or not kinds & _OPEN:
            return layers
        if hasattr(function, "__wrapped__") and not ismethod(function):
            function = function.__wrapped__
        else:
            follow_wrapped = True  # Only `inspect` knows what a partial or a bound method has filled.


def _read(owner: str, parameter: Parameter, function: Callable[..., object]) -> Parameter:
    """With its annotation evaluated, and `Depends` as its default whichever way that was spelt."""
    annotation, default = evaluated(parameter.annotation, function), parameter.default
    if get_origin(annotation) is Annotated:
        annotation, *metadata = get_args(annotation)
        default = next(filter(_is_dependency, (default, *reversed(metadata))), default)
        annotation = evaluated(annotation, function)
    if _is_dependency(default) and isinstance(missing := default.dependency or annotation, Undefined):
        raise TypeError(
            f"{owner} depends on {missing.__name__}, which its module has not defined by then. Define it earlier, at "
            "the top level, and import it outside `if TYPE_CHECKING:`."
        )
    if get_origin(annotation) in (Union, UnionType) and not _is_dependency(default):
        members = [evaluated(member, function) for member in get_args(annotation) if member is not type(None)]
        annotation = members[0] if len(members) == 1 else annotation
    return parameter.replace(annotation=annotation, default=default)


def _is_wanted(parameter: Parameter) -> bool:
    return parameter.default is Parameter.empty or _is_dependency(parameter.default)


def _is_dependency(value: object) -> bool:
    return (fastapi := sys.modules.get("fastapi.params")) is not None and isinstance(value, fastapi.Depends)


def _is_tick(parameter: Parameter) -> bool:
    if parameter.annotation is Parameter.empty:
        return parameter.name == "tick"
    if isinstance(parameter.annotation, Undefined):  # Another class may have that name, so a default is left alone.
        is_needed = parameter.name == "tick" or parameter.default is Parameter.empty
        return is_needed and parameter.annotation.__name__ == Tick.__name__
    return parameter.annotation is Tick


def _tick_among(wanted: list[Parameter], *, may_guess: bool) -> Parameter | None:
    """The one annotated `Tick` or called `tick`, or else the only one, if it has no annotation."""
    if may_guess and len(wanted) == 1 and wanted[0].annotation is Parameter.empty:
        return wanted[0]
    return next(filter(_is_tick, wanted), None)
