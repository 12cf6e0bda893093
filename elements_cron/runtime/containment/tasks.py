"""The asyncio tasks that a run starts, and the frames of the user's code that lead to a call."""

import asyncio
import sys
import weakref
import zlib
from collections import defaultdict
from contextvars import ContextVar
from functools import cached_property
from types import CodeType, FrameType
from typing import Any, NamedTuple

# Each frame's code and the offset of its instruction, the innermost first.
Frames = tuple[tuple[CodeType, int], ...]

_OURS = ("elements_cron.runtime.", "elements_cron.jobs.")
NO_PARENT = -(2**31)


class Place(NamedTuple):
    """Where a task stands in the run. It is the same in each pass, whatever order tasks come to their steps in.

    `after` is the position of its last step. Until a branch has one, that is a negative number for how it was started,
    and `parent` is where the task stood that started it.
    """

    after: int
    parent: int = NO_PARENT


class Branch(NamedTuple):
    started_by: Frames
    origin: Place


class Branches(dict[asyncio.Task[Any], Branch]):
    @cached_property
    def started(self) -> defaultdict[tuple[int, str], int]:
        return defaultdict(int)


# Where this is set, each new task is in it until it is done.
BRANCHES: ContextVar[Branches | None] = ContextVar("elements_cron branches", default=None)
# The task that has last called a step in this context, and that step's position. The reference is weak because a task
# holds its context, and each run would otherwise be left to the garbage collector.
_LAST_STEP: ContextVar[tuple[weakref.ref[asyncio.Task[Any]] | None, int]] = ContextVar(
    "elements_cron last step", default=(None, -1)
)


def note_step(position: int, task: asyncio.Task[Any] | None) -> None:
    _LAST_STEP.set((weakref.ref(task) if task else None, position))


def place_here(branches: Branches) -> Place:
    caller, position = _LAST_STEP.get()
    if branches and (task := current_task()) and task in branches and not (caller and caller() is task):
        return branches[task].origin
    return Place(position)


def frames_here(branches: Branches) -> Frames:
    """From the caller of our own code up to where the run began, through the places that started its task."""
    frame: FrameType | None = sys._getframe(2)
    frames = []
    branch = branches.get(task) if branches and (task := current_task()) else None
    # Below it is the event loop. In `gather(job.schedule())`, no frame of the user's comes before.
    outermost = getattr(task.get_coro(), "cr_frame", None) if branch and task else None
    while frame and frame is not outermost:
        if not frame.f_globals.get("__name__", "").startswith(_OURS):
            frames.append((frame.f_code, frame.f_lasti))
        elif frames:
            break
        frame = frame.f_back
    return (*frames, *(branch.started_by if branch else ()))


def note_branch(task: asyncio.Task[Any], work: object, branches: Branches) -> None:
    # By name, so that a task which a library starts only now and then moves none of the user's.
    kind = (parent := place_here(branches).after), getattr(work, "__qualname__", "")
    branches.started[kind] += 1
    checksum = zlib.crc32(repr((kind, branches.started[kind])).encode())
    branches[task] = Branch(frames_here(branches), Place(-2 - checksum % (2**31 - 2), parent))
    task.add_done_callback(branches.pop)


def current_task() -> asyncio.Task[Any] | None:
    """None in a thread, too."""
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None
