"""`@step`, which gives a function options of its own for when it runs as a step."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Concatenate, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from elements_cron.errors import refuse_unknown
from elements_cron.jobs.declaring.backoff import Backoff, BackoffOption
from elements_cron.jobs.declaring.options import read_option
from elements_cron.runtime.containment.threads import is_async
from elements_cron.settings import Duration

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

Errors = type[BaseException] | tuple[type[BaseException], ...] | list[type[BaseException]]


@dataclass(frozen=True, slots=True)
class StepOptions:
    """Where `max_attempts` or `backoff` is None, the job's applies."""

    name: str | None = None
    max_attempts: int | None = None
    backoff: Backoff | None = None
    timeout: timedelta | None = None
    give_up_on: tuple[type[BaseException], ...] = ()
    atomic: bool | Callable[[], Any] = False


class StepKeywords(TypedDict, total=False):
    name: str
    max_attempts: int
    backoff: BackoffOption
    timeout: Duration | None
    give_up_on: Errors


class SessionStep(Protocol[P, R_co]):
    """For type checkers: a step that is given its first argument by its transaction."""

    __step_options__: StepOptions

    def __call__(self, session: Any, /, *args: P.args, **keywords: P.kwargs) -> R_co: ...


class _MakesSessionStep(Protocol):
    def __call__(self, function: Callable[Concatenate[Any, P], R], /) -> SessionStep[P, R]: ...


_NO_OPTIONS = StepOptions()


@overload
def step(function: F, /) -> F: ...
@overload
def step(*, atomic: bool = False, **options: Unpack[StepKeywords]) -> Callable[[F], F]: ...
@overload
def step(*, atomic: Callable[[], object], **options: Unpack[StepKeywords]) -> _MakesSessionStep: ...
def step(function: Any = None, /, **options: Any) -> Any:
    """The function stays callable as it was. The options apply when it is given to `self.step`."""
    refuse_unknown("A step has no option", options, StepOptions.__slots__)
    if function is None:
        return functools.partial(step, **options)
    if not callable(function):
        raise TypeError(f"@step takes its options as keywords, and got {function!r:.80}. Write @step(name=...).")
    name = name_of(function)
    read = {option: _read(f"The {option} of step {name}", option, value) for option, value in options.items()}

    def plain(*args: Any, **keywords: Any) -> Any:
        return function(*args, **keywords)

    async def awaiting(*args: Any, **keywords: Any) -> Any:
        return await function(*args, **keywords)

    # A wrapper, so that one function can be made into several steps.
    wrapper: Any = functools.wraps(function)(awaiting if is_async(function) else plain)
    wrapper.__step_options__ = StepOptions(**read)
    return wrapper


def options_of(function: Any) -> StepOptions:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__step_options__", _NO_OPTIONS)


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name: str = options_of(function).name or getattr(function, "__name__", type(function).__name__)
    if name != "<lambda>":
        return name
    code = inspect.unwrap(function).__code__  # Lambdas share one name, so they are told apart by what they refer to.
    return f"lambda: {' '.join(code.co_freevars + code.co_names)}"


def _read(what: str, option: str, value: Any) -> Any:
    if option == "give_up_on":
        classes = tuple(value) if isinstance(value, tuple | list | set) else (value,)
        if not all(isinstance(each, type) and issubclass(each, BaseException) for each in classes):
            raise TypeError(f"{what} is {value!r:.80}. Give a class of exceptions, or a tuple of them.")
        return classes
    if option != "atomic":
        return read_option(what, option, value)
    if not (isinstance(value, bool) or callable(value)) or hasattr(value, "begin"):
        raise TypeError(
            f"{what} is {value!r:.80}. Give True, or a function that opens a transaction, like atomic=Session.begin."
        )
    return value
