"""The worker's side: starting children, keeping idle ones, and killing them."""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from elements_cron.internals import interpreter_flags
from elements_cron.jobs.carrying import carried_now
from elements_cron.jobs.child_process import child
from elements_cron.jobs.child_process.context import IN_WORKER, copy_of
from elements_cron.jobs.child_process.importing import Source, home_of, source_of_around, sources_of
from elements_cron.jobs.child_process.messages import LENGTH, Call, Raised, Returned, framed
from elements_cron.jobs.serializing import StoredFields
from elements_cron.runtime.calls.declared import deciding
from elements_cron.runtime.chain.chain import plain_among
from elements_cron.runtime.runs.background import Background
from elements_cron.runtime.runs.execution import Execution
from elements_cron.runtime.runtime import Runtime

LONGEST_IDLE = 300.0
LONGEST_IMPORT = 120.0
_START = f"import sys; sys.path[:] = sys.argv[3:]; import {child.__name__} as child; child.main()"

_pools: dict[Runtime, "_Processes"] = {}
_lifelines: set[socket.socket] = set()


class ProcessDied(Exception):
    """The process that ran a job ended without an answer."""


async def run_in_child(job: Any, fields: StoredFields, execution: Execution, on_start: Callable[[], None]) -> Any:
    """Calls `run` on the job that these fields make, and returns what `ResultCodec.dump` takes as its result.

    If this is cancelled, the child is gone by the time it ends.
    """
    IN_WORKER.set(job.context)
    arounds = plain_among(execution.runtime.arounds)
    needed = dict.fromkeys([*sources_of(type(job)), *map(source_of_around, arounds)])
    carried = carried_now(execution.runtime.settings.carry)
    pool = _pools.get(execution.runtime) or _Processes(execution.runtime)
    process = pool.take()
    try:
        if sources := [source for source in needed if source not in process.imported]:
            # The import does not count against the timeout, or a job with a shorter timeout than that could never run.
            with execution.untimed():
                await process.prepare(sources, execution.runtime)
        on_start()
        answer = await process.ask(
            partial(child.run, type(job), fields, copy_of(job.context), job.wake, arounds, carried)
        )
    except BaseException:
        await pool.end(process)
        raise
    pool.give_back(process)
    return answer.get()


class _Child:
    def __init__(self) -> None:
        self.imported: set[Source] = set()
        self._channel, channel = socket.socketpair()
        self._lifeline, lifeline = socket.socketpair()
        with channel, lifeline:
            ends = (channel.fileno(), lifeline.fileno())
            # Its own session spares it the terminal's Ctrl-C, and lets one signal reach all that it starts.
            self._process = subprocess.Popen(
                [sys.executable, *interpreter_flags(), "-c", _START, *map(str, (*ends, *sys.path))],
                pass_fds=ends,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._channel.setblocking(False)
        _lifelines.add(self._lifeline)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def prepare(self, sources: list[Source], runtime: Runtime) -> None:
        settings = deciding(runtime)
        variables = [home_of(variable) for variable in settings.pop("carry")]
        try:
            async with asyncio.timeout(LONGEST_IMPORT):
                answer = await self.ask(partial(child.prepare, sources, settings, variables, sys.argv))
        except TimeoutError:
            raise TimeoutError(
                f"A child process took over {LONGEST_IMPORT:.0f} s to import {sources[0].module}. "
                'Put what must not run on import under `if __name__ == "__main__":`.'
            ) from None
        answer.get()
        self.imported.update(sources)

    async def ask(self, function: Callable[[], Any]) -> Returned | Raised:
        """Has the child call `function`, and meanwhile serves the calls that it sends back."""
        frame = framed(Call(function))
        while True:
            body = await self._exchange(frame)
            try:
                if not isinstance(message := pickle.loads(body), Call):
                    answer: Returned | Raised = message
                    return answer
                frame = framed(Returned(await message.function()))
            except Exception as error:
                frame = framed(Raised.of(error))

    async def end(self) -> None:
        # Once the process has been reaped, another may have its id.
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS's answer for a group of zombies.
                os.killpg(self._process.pid, signal.SIGKILL)
        _lifelines.discard(self._lifeline)
        self._lifeline.close()
        self._channel.close()
        while self.alive:
            await asyncio.sleep(0.002)

    async def _exchange(self, frame: bytes) -> bytearray:
        try:
            await asyncio.get_running_loop().sock_sendall(self._channel, frame)
            return await self._read(*LENGTH.unpack(await self._read(LENGTH.size)))
        except ConnectionError:
            await self.end()
        status = self._process.returncode
        how = f"was killed by signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exited with {status}"
        raise ProcessDied(f"The job's process {how}.{' Did it run out of memory?' * (status == -signal.SIGKILL)}")

    async def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (part := await asyncio.get_running_loop().sock_recv(self._channel, min(size - len(data), 2**18))):
                raise ConnectionResetError
            data += part
        return data


class _Processes:
    """One app's children. The worker's concurrency is what bounds their number."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._children: set[_Child] = set()
        self._idle: dict[_Child, asyncio.TimerHandle] = {}
        self._retiring = Background()
        _pools[runtime] = self
        runtime.closing.push_async_callback(self._close)

    def take(self) -> _Child:
        """The idle child that was used last, so that the others stay idle and are retired. Else a new one."""
        while self._idle:
            process = next(reversed(self._idle))
            if process.alive:
                self._idle.pop(process).cancel()
                return process
            self._retire(process)
        self._children.add(process := _Child())
        return process

    def give_back(self, process: _Child) -> None:
        self._idle[process] = self._runtime.loop.call_later(LONGEST_IDLE, self._retire, process)

    async def end(self, process: _Child) -> None:
        await process.end()
        self._children.discard(process)

    def _retire(self, process: _Child) -> None:
        self._idle.pop(process).cancel()
        self._retiring.spawn(self.end(process))

    async def _close(self) -> None:
        del _pools[self._runtime]
        for timer in self._idle.values():
            timer.cancel()
        await asyncio.gather(*map(self.end, self._children), self._retiring.idle())


def _drop_lifelines() -> None:
    """A fork of the worker would keep its children alive after it."""
    while _lifelines:
        _lifelines.pop().close()


os.register_at_fork(after_in_child=_drop_lifelines)
