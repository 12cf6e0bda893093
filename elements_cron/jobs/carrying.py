"""The setting `carry`: context variables whose values are stored with a job at its enqueue, and set when it runs."""

import json
from collections.abc import Collection
from contextvars import Context, ContextVar, copy_context
from typing import Any

from elements_cron.jobs.serializing import dump_data

Variables = Collection[ContextVar[Any]]

_MOST_BYTES = 10_000

# For each variable, the value that the last step left in it, and the one that it had without the steps.
_SET_BY_STEPS: ContextVar[dict[ContextVar[Any], tuple[object, object]]] = ContextVar("elements_cron set by steps")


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


def as_on_replay(variables: Variables) -> dict[ContextVar[Any], object]:
    """Their values as a replay has them here. It runs no saved step, and so lacks what a step has set."""
    values = {variable: variable.get(None) for variable in variables}
    for variable, (set_by_step, before) in _SET_BY_STEPS.get({}).items():
        if values.get(variable) is set_by_step:
            values[variable] = before
    return values


def note_step_ended(before: dict[ContextVar[Any], object]) -> None:
    """`before` is what `as_on_replay` gave when the step began."""
    if before:
        _SET_BY_STEPS.set({variable: (variable.get(None), value) for variable, value in before.items()})


def context_with(variables: Variables, carried: str | None, base: Context) -> Context:
    """A copy of `base` in which those variables have the carried values, or none."""
    context = Context()
    for variable, value in base.items():
        if variable not in variables:
            context.run(variable.set, value)
    context.run(restore, variables, carried)
    return context
