"""Which of a model's fields tell one call from another, although they were left to their defaults.

Most don't: a later release may add a field, and a factory such as `uuid4` gives another value on each replay.
"""

import inspect
from collections.abc import Callable, Iterator
from contextvars import Context, ContextVar, copy_context
from typing import Any

from pydantic import BaseModel

# The context as a job's middleware and dependencies left it for `run`.
AT_START: ContextVar[Context | None] = ContextVar("elements_cron start", default=None)


def telling_defaults(model: BaseModel) -> Iterator[str]:
    for name, field in model.__pydantic_fields__.items():
        held, factory = vars(model).get(name), field.default_factory
        is_empty = factory in (list, set, dict) or (isinstance(field.default, list | set | dict) and not field.default)
        was_added_to = is_empty and held  # As by `append`, which pydantic does not count as setting it.
        if was_added_to or (factory and name not in model.model_fields_set and _follows_run(factory, held)):
            yield name


def _follows_run(factory: Callable[..., object], held: object) -> bool:
    """Whether the value comes from a context variable that `run` has changed, as with `default_factory=tenant.get`."""
    if (start := AT_START.get()) is None or not _reads_context(factory):
        return False
    return _made_in(copy_context(), factory) == _made_in(copy_context(), factory) and _made_in(start, factory) != held


def _reads_context(factory: Any) -> bool:
    if not inspect.isfunction(factory):
        return isinstance(getattr(factory, "__self__", None), ContextVar)
    named = [factory.__globals__.get(name) for name in factory.__code__.co_names]
    captured = [cell.cell_contents for cell in factory.__closure__ or ()]
    return any(isinstance(each, ContextVar) for each in (*named, *captured))


def _made_in(context: Context, factory: Callable[..., object]) -> object:
    try:
        return context.copy().run(factory)
    except Exception:  # The variable had no value yet.
        return None
