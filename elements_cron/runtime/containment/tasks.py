"""The asyncio tasks that a run starts, and the frames of the user's code that lead to a call."""

import asyncio
import sys
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any

# Each frame's code and the offset of its instruction, the innermost first.
Frames = tuple[tuple[CodeType, int], ...]

_OURS = ("elements_cron.runtime.", "elements_cron.jobs.")


Branches = dict[asyncio.Task[Any], Frames]

# Where this is set, each new task is in it until it is done, with the frames that started it.
BRANCHES: ContextVar[Branches | None] = ContextVar("elements_cron branches", default=None)


def frames_here(branches: Branches) -> Frames:
    """From the caller of our own code up to where the run began, through the places that started its task."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_OURS):
        frame = frame.f_back
    frames = []
    while frame and not frame.f_globals.get("__name__", "").startswith(_OURS):
        frames.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    started_from = branches.get(task, ()) if branches and (task := current_task()) else ()
    return (*frames, *started_from)


def note_branch(task: asyncio.Task[Any], branches: Branches) -> None:
    branches[task] = frames_here(branches)
    task.add_done_callback(branches.pop)


def current_task() -> asyncio.Task[Any] | None:
    """None in a thread, too."""
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None
