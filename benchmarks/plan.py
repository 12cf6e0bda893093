"""What a child process is to do. It travels in the environment."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Self

_VARIABLE = "BENCHMARK_PLAN"
# Starts a second that the paced job is limited to.
RATE = 200
# Connections that commit at once.
CLIENTS = 10


@dataclass(frozen=True)
class Plan:
    """`tasks` tick `phase` seconds into every `period`. `daily` ones never fall due during a run.

    `job` is a module of `benchmarks.jobs`. With no `concurrency`, a worker has its own defaults.
    """

    url: str
    tasks: int = 0
    period: int = 1
    phase: float = 0
    serial: bool = True
    daily: int = 0
    job: str = "empty"
    concurrency: int | None = None
    capped: bool = True
    variant: str = ""
    jobs: int = 0
    tenants: int = 0
    readers: int = 1
    pause: float = 0
    keep_stamps: bool = True

    @classmethod
    def given(cls) -> Self:
        return cls(**json.loads(os.environ[_VARIABLE]))

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}

    def tick_before(self, instant: float) -> float:
        return (instant - self.phase) // self.period * self.period + self.phase


def daily_crontab() -> str:
    return f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
