"""What tells one call of a step from another: its function, its plain arguments, and where it was made."""

import dataclasses
import functools
import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel

from elements_cron.jobs.serializing.digests import digest_of
from elements_cron.jobs.steps.callees import Callee
from elements_cron.runtime.containment.tasks import Frames


class StepCall(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    frames: Frames
    key: str | None = None  # Takes the place of the digest.

    def digest(self, callee: Callee) -> str:
        function, args, keywords = self.function, self.args, self.keywords
        while isinstance(function, functools.partial):
            args, keywords = function.args + args, function.keywords | keywords
            function = function.func
        given = [*args, *sorted(keywords.items())]
        if not callee.is_self_contained:
            given += _captured(inspect.unwrap(function), self.frames)
        if (owner := getattr(function, "__self__", None)) is not None and _is_item(owner, has_args=bool(args)):
            given.append(owner)
        return digest_of([None if _is_running(each) else each for each in given])


@functools.lru_cache(maxsize=4096)
def site_of(frames: Frames) -> str:
    """Where a call is made: a checksum of the calling functions' code, a space, and the offsets in that code."""
    checksum = sum(zlib.crc32(code.co_code) for code, _ in frames)
    return f"{checksum:x} {'.'.join([str(offset) for _, offset in frames])}"


def _captured(function: object, frames: Frames) -> list[object]:
    """What a lambda or an inner function takes from the run. Something that outlasts the run, like a list that a test
    collects calls in, may change between replays without making it another call."""
    if not inspect.isfunction(function) or "<locals>" not in function.__qualname__:
        return []
    code, scope = function.__code__, function.__qualname__.rpartition(".<locals>")[0]
    is_local = any(code in outer.co_consts for outer, _ in frames)
    is_made_for_it = code.co_name == "<lambda>" and not any(
        f"{outer.co_qualname}.".startswith(f"{scope}.") for outer, _ in frames
    )
    names = code.co_freevars if is_made_for_it else {name for outer, _ in frames for name in outer.co_cellvars}
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()] * (is_local or is_made_for_it)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            values += [cell.cell_contents] * (name in names)
    return values


def _is_item(owner: object, *, has_args: bool) -> bool:
    """Whether a method's object is data, as in `step(invoice.charge)`. A client's state may change between replays."""
    return isinstance(owner, BaseModel) or (dataclasses.is_dataclass(owner) and not has_args)


def _is_running(value: object) -> bool:
    return hasattr(type(value), "__job_options__") and hasattr(value, "_attempt")
