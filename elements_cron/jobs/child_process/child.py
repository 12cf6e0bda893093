"""The child's side: answering its worker, calling back to it, and dying with it."""

import fcntl
import inspect
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from io import TextIOWrapper
from typing import Any, cast

from elements_cron.jobs.carrying import context_with
from elements_cron.jobs.child_process.context import ChildAttempt, ChildContext
from elements_cron.jobs.child_process.importing import Source, import_source
from elements_cron.jobs.child_process.messages import LENGTH, Call, Raised, Returned, framed
from elements_cron.jobs.declaring.model import JobModel
from elements_cron.jobs.errors import JobFailed
from elements_cron.jobs.running.calling import current_run
from elements_cron.jobs.serializing import ResultCodec, StoredFields, load_fields
from elements_cron.jobs.serializing.defaults import AT_START
from elements_cron.jobs.serializing.results import Dumped
from elements_cron.jobs.timer import Wake
from elements_cron.runtime.calls.calling import FORWARD
from elements_cron.runtime.calls.declared import carried_in_child, declare_only
from elements_cron.runtime.chain.chain import call_in_child
from elements_cron.runtime.containment.forks import reset_in_children
from elements_cron.runtime.runtime import Around


def main() -> None:
    channel, lifeline = map(int, sys.argv[1:3])
    for end in (channel, lifeline):
        os.set_inheritable(end, False)
    _die_when_closed(lifeline)
    # A supervisor may signal every process at once, and the job is to have the worker's time to drain.
    signal.signal(signal.SIGTERM, lambda *_: None)
    # Buffered output would be lost when the child is killed.
    cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)
    worker = _WayToWorker(channel)
    FORWARD.append(worker.call)
    reset_in_children(FORWARD)
    while True:
        worker.answer()


def prepare(
    sources: list[Source], settings: dict[str, object], variables: list[tuple[Source, str]], argv: list[str]
) -> None:
    sys.argv[:] = argv
    for source in (*sources, *(source for source, _ in variables)):
        import_source(source)
    # For `connection=`, whose statements the child runs itself.
    declare_only(settings | {"carry": [getattr(sys.modules[source.module], name) for source, name in variables]})


def run(
    job_class: type[JobModel],
    fields: StoredFields,
    copied: dict[str, object],
    wake: Wake | None,
    arounds: list[Around],
    carried: str,
) -> Dumped | None:
    job, context = load_fields(job_class, fields), ChildContext(copied)
    object.__setattr__(job, "_attempt", ChildAttempt(context, wake))
    try:
        own_context = context_with(carried_in_child(), carried, copy_context())  # It leaves nothing for the next job.
        result = own_context.run(call_in_child, arounds, current_run(job), partial(_run_plain, job))
    finally:
        context.send_progress()
    try:
        return None if result is None else Dumped(ResultCodec(job.run).dump(result))
    except Exception as error:
        return Dumped(ValueError(str(error)))


def _run_plain(job: JobModel) -> object:
    AT_START.set(copy_context())
    if inspect.isawaitable(result := job.run()):
        raise JobFailed("run() returned a coroutine, so it did nothing. process=True is for a plain function.")
    return result


class _WayToWorker:
    def __init__(self, channel: int) -> None:
        self._socket = socket.socket(fileno=channel)
        self._reader = os.fdopen(channel, "rb", closefd=False)
        self._lock = threading.Lock()
        self._listening = False
        # A fork that kept it open would hide this process's death.
        os.register_at_fork(after_in_child=self._socket.close)

    def answer(self) -> None:
        body = self._receive()
        self._listening = True
        try:
            frame = framed(Returned(pickle.loads(body).function()))
        except BaseException as error:
            if not FORWARD:  # This is a fork that the job made, on its way out.
                raise
            frame = framed(Raised.of(error))
        with self._lock:
            self._listening = False
            self._socket.sendall(frame)

    def call(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Has the worker await `function`. The job's threads go one at a time."""
        frame = framed(Call(partial(function, *args, **keywords)))
        with self._lock:
            if not self._listening:
                raise RuntimeError("This call is refused, because the job that started this thread is over.")
            self._socket.sendall(frame)
            body = self._receive()
        return pickle.loads(body).get()

    def _receive(self) -> bytes:
        if not (head := self._reader.read(LENGTH.size)):
            _die()
        return self._reader.read(*LENGTH.unpack(head))


def _die_when_closed(lifeline: int) -> None:
    """Kills this process when its worker dies. Only the worker holds the socket's other end, and never writes to it."""
    if sys.platform == "linux":
        # The kernel sends the signal, so it comes even while the job holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    else:
        threading.Thread(target=lambda: os.read(lifeline, 1) or _die(), daemon=True).start()


def _die() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)
