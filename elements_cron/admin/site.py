"""What the admin routes and the metrics see of a running app."""

from collections.abc import Mapping
from dataclasses import dataclass

from elements_cron.runtime.runs.service import Service
from elements_cron.runtime.runtime import Runtime
from elements_cron.ticker.task import Task


@dataclass(frozen=True)
class Site:
    runtime: Runtime
    tasks: Mapping[str, Task]
    services: list[Service]

    def ticker_stopped(self) -> bool:
        return any(service.role == "ticker" and not service.alive for service in self.services)
