"""This process's place in the trial, and its pen for the ledger."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from faults.ledger import Ledger

SLOT = os.environ["FAULTS_SLOT"]
RELEASE = int(os.environ["FAULTS_RELEASE"])
# A child process inherits this, and writes in its worker's name.
_PID = int(os.environ.setdefault("FAULTS_PID", str(os.getpid())))
ledger = Ledger(Path(os.environ["FAULTS_LEDGER"]), float(os.environ["FAULTS_EPOCH"]))

Note = Callable[..., None]


@contextmanager
def recorded(name: str, **details: Any) -> Iterator[Note]:
    """Brackets one call of a task or a job. A start with no end means that the process is still in it."""
    note: Note = partial(ledger.write, pid=_PID, name=name, run=secrets.token_hex(6), **details)
    note("start")
    try:
        yield note
    except BaseException:
        note("unwound")
        raise
    note("finish")
