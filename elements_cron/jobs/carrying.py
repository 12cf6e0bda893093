"""The setting `carry`: context variables whose values are stored with a job at its enqueue, and set when it runs."""

import json
import sys
import types
from collections.abc import Awaitable, Callable, Collection, Generator
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any

from elements_cron.jobs.serializing import dump_data
from elements_cron.jobs.serializing.defaults import AT_START
from elements_cron.jobs.serializing.digests import digest_of

Variables = Collection[ContextVar[Any]]

_MOST_BYTES = 10_000


def carried_now(variables: Variables) -> str:
    """Their values as JSON text, since jsonb would reorder keys. Empty if none of them is set."""
    if not variables:
        return ""
    context = copy_context()
    members = [
        f"{json.dumps(variable.name)}:{dump_data(f'The carried variable {variable.name!r}', context[variable])}"
        for variable in variables
        if variable in context
    ]
    text = "{" + ",".join(members) + "}" if members else ""
    if (size := len(text.encode())) > _MOST_BYTES:
        raise ValueError(f"The carried variables take {size:,} bytes, and the limit is 10 kB. Carry ids, not data.")
    return text


def restore(variables: Variables, carried: str | None) -> None:
    values = json.loads(carried or "{}")
    for variable in variables:
        if variable.name in values:
            variable.set(values[variable.name])


def with_changes(digest: str, variables: Variables) -> str:
    """Adds the carried variables that `run` has changed, since equal calls for two tenants are not the same call.

    Those that middleware has set don't count, since a replay may not have the same values.
    """
    if not variables or (start := AT_START.get()) is None:
        return digest
    changed = {each.name: each.get(None) for each in variables if each.get(None) != start.get(each)}
    return digest_of((digest, sorted(changed.items()))) if changed else digest


@types.coroutine
def keeping(variables: Variables, step: Callable[[], Awaitable[Any]]) -> Generator[Any, Any, Any]:
    """Awaits a step, and drops what it sets in those variables, since a replay does not run it and would lack that.

    A variable can't be unset, so the step gets a context of its own, from which the other variables are copied back.
    """
    context = copy_context()
    steps = context.run(step).__await__()
    resume: Callable[[], Any] = steps.__next__
    try:
        while True:
            awaited = context.run(resume)
            try:
                resume = partial(steps.send, (yield awaited))
            except BaseException as error:
                resume = partial(steps.throw, error)
    except StopIteration as end:
        return end.value
    finally:
        if not isinstance(sys.exception(), GeneratorExit):  # The garbage collector runs in anybody's context.
            for variable in set(context).difference(variables):
                variable.set(context[variable])


def context_with(variables: Variables, carried: str | None, base: Context) -> Context:
    """A copy of `base` in which those variables have the carried values, or none."""
    context = Context()
    for variable, value in base.items():
        if variable not in variables:
            context.run(variable.set, value)
    context.run(restore, variables, carried)
    return context
