"""What a child process is to do. It travels in the environment."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Self

_VARIABLE = "BENCHMARK_PLAN"


@dataclass(frozen=True)
class Plan:
    """`tasks` tick `phase` seconds into every `period`. `daily` ones never fall due during a run."""

    url: str
    tasks: int = 0
    period: int = 1
    phase: float = 0
    serial: bool = True
    daily: int = 0
    concurrency: int = 10
    capped: bool = True
    variant: str = ""
    jobs: int = 0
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
