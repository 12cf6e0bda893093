"""What a data folder's postmaster.pid says about the server that is running on it."""

import os
import signal
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

PAUSE = 0.02


@dataclass(frozen=True)
class Postmaster:
    data: Path
    pid: int
    port: int
    sockets: Path
    is_ready: bool

    @classmethod
    def running_on(cls, data: Path) -> Self | None:
        """Trusts the socket, not the pid, which after a crash or a reboot may be any process's."""
        try:
            lines = os.fsdecode((data / "postmaster.pid").read_bytes()).splitlines()
            pid, own_data, _, port, sockets, _, _, status = lines[:8]
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(5)
                probe.connect(f"{sockets}/.s.PGSQL.{port}")
        except (OSError, ValueError):
            return None
        # A copy of a running project has the original's file. A renamed one has its own, with a dead path.
        if Path(own_data).exists() and not data.samefile(own_data):
            return None
        return cls(data, int(pid), int(port), Path(sockets), status.strip() == "ready")

    def stop(self) -> None:
        for number in (signal.SIGINT, signal.SIGQUIT):
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)
            deadline = time.monotonic() + 30
            while time.monotonic() < deadline:
                if not (self.data / "postmaster.pid").exists():
                    return
                time.sleep(PAUSE)
