"""The steps that a run's branches have under way, and how one branch waits for the others."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass
from typing import Any

from elements_cron.internals import waits_for_other_tasks
from elements_cron.runtime.containment.tasks import Branches

# For a branch that neither comes to its next step nor waits for another, as when it waits for a lock.
LONGEST_SILENCE = 60.0
_LOOK_EVERY = 0.001
# An exception takes a few turns of the event loop to pass each task group or gather.
_TURNS_OF_THE_LOOP = 40

Task = asyncio.Task[Any]


@dataclass(slots=True)
class _Failing:
    horizon: int
    its_turn: asyncio.Future[None] | None = None


class Flight:
    """A failure is raised once the steps before its horizon have finished, and until then no later one goes on.

    So what `run` knows when it hears of the failure is the same on every replay, whatever order branches finish in.
    """

    def __init__(self, main: Task | None, branches: Branches, unread_before: Callable[[int], bool]) -> None:
        self.main = main
        self.branches = branches
        self.callers: set[Task] = set()  # The branches that have called a step.
        self._unread_before = unread_before
        self._running: set[int] = set()
        self._failing: dict[int, _Failing] = {}
        self._parked: set[Task | None] = set()
        self._looking: set[Task | None] = set()
        self._one_looks, self._one_waits = asyncio.Lock(), asyncio.Lock()
        self._changed = asyncio.Event()
        self._raising: Task | None = None

    @contextmanager
    def running(self, position: int) -> Iterator[None]:
        self._running.add(position)
        try:
            with self._among(self._parked):
                yield
        finally:
            self._running.discard(position)
            if not self._running:
                self._tell()

    async def landed(self) -> None:
        """Until no step runs."""
        await self._until(lambda: not self._running)

    @property
    def steps_running(self) -> int:
        return len(self._running)

    @property
    def is_failing(self) -> bool:
        return bool(self._failing)

    @property
    def earliest_horizon(self) -> float:
        return min((each.horizon for each in self._failing.values()), default=float("inf"))

    async def pass_failures(self, position: float) -> None:
        if self._failing:
            await self._until(lambda: not self._failing or self.earliest_horizon > position)

    @contextmanager
    def failing(self, position: int, horizon: int) -> Iterator[None]:
        self._failing[position] = failure = _Failing(horizon)
        try:
            yield
        finally:
            if failure.its_turn is None or failure.its_turn.cancelled():
                self._failing.pop(position, None)
                self._tell()

    async def turn_to_raise(self, position: int) -> None:
        """Inside `failing`."""
        if not self.branches:
            del self._failing[position]
            return
        self._failing[position].its_turn = its_turn = asyncio.get_running_loop().create_future()
        if not self._raising or self._raising.done():
            self._raising = asyncio.create_task(self._give_turns(), context=Context())
        self._tell()
        with self._among(self._parked):
            await its_turn

    async def look_around(self, is_behind: Callable[[], object]) -> bool:
        """Lets the other branches go on while `is_behind`, until each waits or looks too. False if time ran out."""
        return await self._behind_others(is_behind, self._looking, self._one_looks)

    async def let_others_finish(self, is_behind: Callable[[], object]) -> bool:
        """The same, for a branch that has looked and found nothing. One that is still looking may yet go on."""
        return await self._behind_others(is_behind, self._parked, self._one_waits)

    async def let_tasks_run(self) -> None:
        for _ in range(_TURNS_OF_THE_LOOP * bool(self.branches)):
            await asyncio.sleep(0)

    def close(self) -> None:
        if self._raising:
            self._raising.cancel()

    async def _behind_others(self, is_behind: Callable[[], object], group: set[Task | None], one: asyncio.Lock) -> bool:
        if not (self.branches and is_behind()):
            return True
        with self._among(group):
            async with one:
                return await self._while_others_move(is_behind, group)

    async def _give_turns(self) -> None:
        while self._failing:
            await self._give_turns_at(int(self.earliest_horizon))
            await self.let_tasks_run()

    async def _give_turns_at(self, horizon: int) -> None:
        def due() -> dict[int, asyncio.Future[None] | None]:
            return {at: each.its_turn for at, each in self._failing.items() if each.horizon == horizon}

        await self._while_others_move(lambda: self._unread_before(horizon), set())
        await self._until(lambda: not self._running and all(due().values()))
        for _, its_turn in sorted((raised := due()).items()):
            if its_turn and not its_turn.done():
                its_turn.set_result(None)
        await self.let_tasks_run()
        for position in raised:
            self._failing.pop(position, None)
        self._tell()

    async def _while_others_move(self, is_behind: Callable[[], object], besides: set[Task | None]) -> bool:
        def busy() -> set[Task]:
            tasks = {self.main, *self.branches} - self._parked - besides
            return {task for task in tasks if task and not waits_for_other_tasks(task)}

        last: object = None
        deadline = 0.0
        while (behind := is_behind()) and (moving := busy()):
            if last != (behind, moving):
                last, deadline = (behind, moving), time.monotonic() + LONGEST_SILENCE
            elif time.monotonic() > deadline:
                return False
            await asyncio.sleep(_LOOK_EVERY)
        return True

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            with self._among(self._parked):
                await self._changed.wait()

    def _tell(self) -> None:
        self._changed.set()
        self._changed.clear()

    @contextmanager
    def _among(self, tasks: set[Task | None]) -> Iterator[None]:
        joining = {asyncio.current_task()} - tasks
        tasks |= joining
        try:
            yield
        finally:
            tasks -= joining
