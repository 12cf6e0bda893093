"""One deployment's whole life: boot, faults, calm, verdict."""

import asyncio
import json
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

from faults import checks
from faults.deployment import Deployment, deployed
from faults.evidence import Evidence, Violation, read_tables
from faults.roster import LEASE
from faults.sabotage import Sabotage, commit_sabotage
from faults.slot import PATIENCE
from faults.storm import Tally, rage

_OWN_FAULT = "elements_cron met a fault of its own"


@dataclass
class Verdict:
    route: str
    folder: Path
    tally: Tally
    evidence: Evidence
    violations: list[Violation]


async def trial(route: str, folder: Path, kinds: list[str], random: Random, sabotage: Sabotage | None) -> Verdict:
    folder.mkdir()
    async with deployed(route, folder) as deployment:
        began = deployment.ledger.now()
        if sabotage:
            await commit_sabotage(deployment, sabotage)
        tally = await rage(deployment, kinds, random, at_once=1 if sabotage else 4)
        (folder / "closing").touch()
        deployment.healed()
        horizon = deployment.ledger.now()
        await _calm(deployment, began, horizon, 3 * LEASE if sabotage else PATIENCE)
        await asyncio.gather(*(slot.stop() for slot in deployment.slots))
        for process in deployment.processes.started:
            if _OWN_FAULT in (output := process.output):
                deployment.ledger.write("broke", pid=process.pid, value=output[output.index(_OWN_FAULT) :][:3000])
        evidence = await _evidence(deployment, began, horizon)
    (folder / "evidence.json").write_text(json.dumps(vars(evidence)))
    return Verdict(route, folder, tally, evidence, checks.violations(evidence))


async def _calm(deployment: Deployment, began: float, horizon: float, seconds: float) -> None:
    """Gives what is owed the time to get done. Nothing is restarted or repaired meanwhile."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and checks.violations(await _evidence(deployment, began, horizon)):
        await asyncio.sleep(1)


async def _evidence(deployment: Deployment, began: float, horizon: float) -> Evidence:
    tables = await read_tables(deployment.cluster.url)
    return Evidence(began, horizon, list(deployment.ledger.read()), *tables)
