"""The place of one replica or worker: its present process, its own way to Postgres, and its own clock."""

import asyncio
from contextlib import suppress
from pathlib import Path

from faults.ledger import Ledger
from faults.roster import REPLICAS, own_work
from tests.support.processes import Process, Processes
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

PATIENCE = 60.0
_APP = "faults.subject.index:app"


def find_libfaketime() -> Path | None:
    places = ("lib/*/faketime", "lib*/faketime", "local/lib/faketime")
    return next((path for place in places for path in Path("/usr").glob(f"{place}/libfaketimeMT.so.1")), None)


class Slot:
    """A fault holds `taken` while it has this slot, so that no other replaces the process under it."""

    process: Process

    def __init__(self, name: str, processes: Processes, proxy: Proxy, ledger: Ledger) -> None:
        self.name = name
        self.is_replica = name in REPLICAS
        self.proxy = proxy
        self.release = 0
        self.taken = asyncio.Lock()
        self.losing_reply = asyncio.Lock()
        self._processes = processes
        self._ledger = ledger
        self._clock = processes.folder / f"{name}.clock"
        self._healed_at: float | None = None
        self._serving = False
        self.set_clock(0)

    async def start(self) -> None:
        env = {
            "DATABASE_URL": self.proxy.url,
            "FAULTS_SLOT": self.name,
            "FAULTS_RELEASE": self.release,
            "FAULTS_LEDGER": self._ledger.path,
            "FAULTS_EPOCH": self._ledger.epoch,
            "LD_PRELOAD": find_libfaketime(),
            "FAKETIME_TIMESTAMP_FILE": self._clock,
            "FAKETIME_CACHE_DURATION": 1,
            # Setting a real clock leaves the monotonic one alone too.
            "FAKETIME_DONT_FAKE_MONOTONIC": 1,
            "FAKETIME_FORCE_MONOTONIC_FIX": 0,
            "NO_FAKE_STAT": 1,
        }
        began = self._ledger.now()
        if self.is_replica:
            self.process = self._processes.uvicorn(_APP, env=env)
        else:
            self.process = self._processes.elements("worker", _APP, "--concurrency", 20, env=env)
        await eventually(
            lambda: self.wrote("boot", began) or self.process.returncode is not None,
            PATIENCE,
            lambda: f"{self.name} did not boot: {self.process}",
        )
        self._serving = True
        self.healed()

    def kill(self) -> None:
        """A job's child process leads a group of its own, so it is left to notice."""
        self._dismiss()
        self.process.kill()
        self._ledger.write("killed", pid=self.process.pid)

    async def stop(self) -> None:
        self._dismiss()
        self.process.terminate()
        try:
            await self.process.exited(PATIENCE)
        except AssertionError:
            self._ledger.write("broke", pid=self.process.pid, value="It did not end after SIGTERM.")
            self.process.kill()

    def set_clock(self, skew: int) -> None:
        draft = self._clock.with_suffix(".draft")
        draft.write_text(f"{skew:+}\n")
        draft.replace(self._clock)

    def wrote(self, kind: str, since: float) -> bool:
        return any(event.kind == kind and event.pid == self.process.pid for event in self._ledger.since(since))

    def healed(self) -> None:
        """From here on the process owes proof that it works."""
        if self._serving:
            self._healed_at = self._ledger.now()
            self._ledger.write("healed", pid=self.process.pid, name=self.name, at=self._healed_at)

    @property
    def has_died(self) -> bool:
        return self._serving and self.process.returncode is not None

    def has_recovered(self) -> bool:
        if self._healed_at is not None:
            proof = ("finish", own_work(self.name), self.process.pid)
            if any((event.kind, event.name, event.pid) == proof for event in self._ledger.since(self._healed_at)):
                self._healed_at = None
        return self._serving and self._healed_at is None

    async def recovery(self) -> None:
        """Comes before ending a process, or the restart would hide that it was stuck. The checker judges."""
        with suppress(AssertionError):
            await eventually(lambda: self.has_recovered() or self.process.returncode is not None, PATIENCE)

    def _dismiss(self) -> None:
        self._serving = False
        self._ledger.write("dismissed", pid=self.process.pid)
        if (status := self.process.returncode) is not None:
            self._ledger.write("broke", pid=self.process.pid, value=f"It exited by itself, with status {status}.")
