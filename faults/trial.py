"""One deployment's whole life: boot, faults, calm, verdict."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from faults import checks
from faults.deployment import Deployment, deployed
from faults.evidence import Evidence, Violation, read_tables
from faults.roster import LEASE, ORDER, RATE
from faults.sabotage import Sabotage, commit_sabotage
from faults.slot import PATIENCE
from faults.storm import Tally, rage
from faults.victims import happens

_OWN_FAULT = re.compile("elements_cron met a fault of its own|Exception in thread elements_cron")


@dataclass
class Verdict:
    route: str
    folder: Path
    tally: Tally
    evidence: Evidence
    violations: list[Violation]


async def trial(
    route: str, folder: Path, acts: Sequence[Sequence[str]], random: Random, sabotages: list[Sabotage]
) -> Verdict:
    folder.mkdir()
    kinds = {kind for act in acts for kind in act}
    standby = any(kind.startswith("failover") for kind in kinds)
    async with deployed(route, folder, standby=standby) as deployment:
        began = deployment.ledger.now()
        for sabotage in sabotages:
            await commit_sabotage(deployment, sabotage)
        tally = await rage(deployment, acts, random, at_once=1 if sabotages else 4)
        await happens(lambda: _has_done_enough(deployment), PATIENCE)
        (folder / "closing").touch()
        deployment.healed()
        horizon = deployment.ledger.now()
        await _calm(deployment, began, horizon, 3 * LEASE if sabotages else PATIENCE)
        await asyncio.gather(*(slot.stop() for slot in deployment.slots))
        for process in deployment.processes.started:
            if found := _OWN_FAULT.search(process.output):
                deployment.ledger.write("broke", pid=process.pid, value=found.string[found.start() :][:8000])
        evidence = await _evidence(deployment, began, horizon)
    (folder / "evidence.json").write_text(json.dumps(vars(evidence)))
    return Verdict(route, folder, tally, evidence, checks.violations(evidence))


def _has_done_enough(deployment: Deployment) -> bool:
    """However few the faults and slow the machine, each kind of job must come up a few times, as these have."""
    counts = Counter((event.kind, event.name) for event in deployment.ledger.read())
    return counts["finish", "Paced"] >= 6 * RATE and counts["accepted", ORDER] >= 6


async def _calm(deployment: Deployment, began: float, horizon: float, seconds: float) -> None:
    """Gives what is owed the time to get done. Nothing is restarted or repaired meanwhile."""
    deadline = time.monotonic() + seconds
    if any(slot.has_died for slot in deployment.slots):
        return
    while time.monotonic() < deadline and checks.violations(await _evidence(deployment, began, horizon)):
        await asyncio.sleep(1)


async def _evidence(deployment: Deployment, began: float, horizon: float) -> Evidence:
    tables = await read_tables(deployment.servers.primary.url)
    return Evidence(began, horizon, list(deployment.ledger.read()), *tables)
