"""A child's record of instants. It stays in memory until SIGUSR1, so that taking one costs no I/O."""

import json
import os
import signal
import time
from pathlib import Path

from benchmarks.plan import Plan

PLAN = Plan.given()

_stamps: list[float] = []


def stamp() -> None:
    if PLAN.keep_stamps:
        _stamps.append(time.time())
        if len(_stamps) == PLAN.jobs:
            print("All jobs have started.")


def ready() -> None:
    print("The child is ready.")


def save(*_: object) -> None:
    draft = Path(f"{os.getpid()}.draft")
    draft.write_text(json.dumps(_stamps))
    draft.replace(draft.with_suffix(".stamps"))


signal.signal(signal.SIGUSR1, save)
