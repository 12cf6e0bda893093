"""The steps that a run's branches have under way, and how one branch waits for the others."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass
from typing import Any, NamedTuple

from elements_cron.internals import waits_for_other_tasks
from elements_cron.runtime.containment.tasks import Branches

# For a branch that neither comes to its next step nor waits for another, as when it waits for a lock.
LONGEST_SILENCE = 60.0
_LOOK_EVERY = 0.001
# An exception takes a few turns of the event loop to pass each task group or gather.
_TURNS_OF_THE_LOOP = 40
_LOOKING, _RAISING, _FINISHING = range(3)

Task = asyncio.Task[Any]


@dataclass(slots=True)
class _Failing:
    horizon: int
    its_turn: asyncio.Future[None] | None = None


class _Waiter(NamedTuple):
    """When every branch waits, those of the lowest `rank` go on."""

    is_behind: Callable[[], object]
    rank: Callable[[], tuple[int, float]]
    in_time: asyncio.Future[bool]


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
        self._moves = 0
        self._waiters: list[_Waiter] = []
        self._releasing: Task | None = None
        self._listeners: list[asyncio.Future[None]] = []
        self._raising: Task | None = None

    def take_off(self, position: int, task: Task | None) -> None:
        self._running.add(position)
        self._parked.add(task)
        self._moves += 1

    def land(self, position: int, task: Task | None) -> None:
        self._running.discard(position)
        self._parked.discard(task)
        self._moves += 1
        if self._listeners and not self._running:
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
        with self._parking():
            await its_turn

    async def look_around(self, is_behind: Callable[[], object], wanted: Callable[[], float]) -> bool:
        """Lets the other branches go on while `is_behind`, until each waits too. False if time ran out.

        Of those that look, the one whose `wanted` entry is the earliest goes first. Later entries may be its own too.
        """
        return await self._wait_for_others(is_behind, lambda: (_LOOKING, wanted()))

    async def let_others_finish(self, is_behind: Callable[[], object]) -> bool:
        """The same, for a branch that has looked and found nothing. It goes last."""
        return await self._wait_for_others(is_behind, lambda: (_FINISHING, 0))

    async def let_tasks_run(self) -> None:
        for _ in range(_TURNS_OF_THE_LOOP * bool(self.branches)):
            await asyncio.sleep(0)

    def close(self) -> None:
        for task in filter(None, (self._raising, self._releasing)):
            task.cancel()

    async def _give_turns(self) -> None:
        while self._failing:
            await self._give_turns_at(int(self.earliest_horizon))
            await self.let_tasks_run()

    async def _give_turns_at(self, horizon: int) -> None:
        def due() -> dict[int, asyncio.Future[None] | None]:
            return {at: each.its_turn for at, each in self._failing.items() if each.horizon == horizon}

        await self._wait_for_others(lambda: self._unread_before(horizon), lambda: (_RAISING, 0))
        await self._until(lambda: not self._running and all(due().values()))
        for _, its_turn in sorted((raised := due()).items()):
            if its_turn and not its_turn.done():
                its_turn.set_result(None)
        await self.let_tasks_run()
        for position in raised:
            self._failing.pop(position, None)
        self._tell()

    async def _wait_for_others(self, is_behind: Callable[[], object], rank: Callable[[], tuple[int, float]]) -> bool:
        if not (self.branches and is_behind()):
            return True
        self._waiters.append(waiter := _Waiter(is_behind, rank, asyncio.get_running_loop().create_future()))
        if not self._releasing or self._releasing.done():
            self._releasing = asyncio.create_task(self._release_waiters(), context=Context())
        with self._parking():
            return await waiter.in_time

    async def _release_waiters(self) -> None:
        last: object = None
        deadline = 0.0
        while waiters := [each for each in self._waiters if not each.in_time.done()]:
            self._waiters, in_time = waiters, True
            released = [each for each in waiters if not each.is_behind()]
            if not released and (busy := self._busy()):
                if last != (present := (waiters[0].is_behind(), busy)):
                    last, deadline = present, time.monotonic() + LONGEST_SILENCE
                elif time.monotonic() > deadline:
                    released, in_time = waiters, False
            elif not released and await self._stays_still():
                lowest = min(ranks := [each.rank() for each in waiters])
                released = [each for each, rank in zip(waiters, ranks, strict=True) if rank == lowest]
            for each in released:
                if not each.in_time.done():
                    each.in_time.set_result(in_time)
            await asyncio.sleep(0 if released else _LOOK_EVERY)

    def _busy(self) -> set[Task]:
        tasks = {self.main, self._raising, *self.branches} - self._parked
        return {task for task in tasks if task and not waits_for_other_tasks(task)}

    async def _stays_still(self) -> bool:
        """A task that has been woken, or whose `gather` has just ended, seems to wait until the loop comes to it."""
        before = self._moves, len(self.branches)
        for _ in range(_TURNS_OF_THE_LOOP):
            await asyncio.sleep(0)
        return before == (self._moves, len(self.branches)) and not self._busy()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._listeners.append(changed := asyncio.get_running_loop().create_future())
            with self._parking():
                await changed

    def _tell(self) -> None:
        listeners, self._listeners = self._listeners, []
        for changed in listeners:
            if not changed.done():
                changed.set_result(None)

    @contextmanager
    def _parking(self) -> Iterator[None]:
        joining = {asyncio.current_task()} - self._parked
        self._parked |= joining
        self._moves += 1
        try:
            yield
        finally:
            self._parked -= joining
            self._moves += 1
