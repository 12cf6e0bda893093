"""`python -m faults`."""

import argparse
import asyncio
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from random import Random

from faults.deployment import ROUTES
from faults.kinds import KINDS
from faults.report import describe
from faults.sabotage import SABOTAGES
from faults.slot import find_libfaketime
from faults.storm import plan
from faults.trial import trial
from tests.support.processes import find_program

# The harm of a missing fence depends on a race, which a busy machine can spoil.
_SABOTAGE_TRIES = 5


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m faults", description="Exits with 1 on any violation.")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and their order (default: 1)")
    parser.add_argument("--route", choices=[*ROUTES, "both"], default="both", help="the way to Postgres")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--short", action="store_true", help="each kind once a route; both sabotages must be caught")
    mode.add_argument("--sabotage", choices=list(SABOTAGES), help="take a safeguard out, so that the run fails")
    parser.add_argument("--faults", type=int, help="how many must land, over all routes (default: 500)")
    arguments = parser.parse_args()
    if arguments.faults is not None and (arguments.faults < 1 or arguments.short):
        parser.error("--faults takes a number from 1, and does not go with --short.")
    if not find_libfaketime():
        parser.error("libfaketime was not found. On Debian or Ubuntu: apt install libfaketime")
    if arguments.route != "direct" and not find_program("pgbouncer"):
        parser.error("pgbouncer was not found. Install it, or pass --route direct.")
    return arguments


async def survives(route: str, folder: Path, seed: int, count: int | None, sabotage_name: str | None) -> bool:
    random, sabotage = Random(f"{seed} {route}"), SABOTAGES.get(sabotage_name or "")
    kinds = sabotage.faults if sabotage and count is None else plan(random, count or 0)
    verdict = await trial(route, folder / route, kinds, random, sabotage)
    print(describe(verdict), flush=True)
    return not verdict.violations and not verdict.tally.abandoned


async def is_caught(name: str, route: str, folder: Path, seed: int) -> bool:
    sabotage, random = SABOTAGES[name], Random(seed)
    unseen = set(sabotage.rules)
    for attempt in range(_SABOTAGE_TRIES):
        verdict = await trial(route, folder / f"{name}-{attempt}", sabotage.faults, random, sabotage)
        for rule, detail in verdict.violations:
            if rule in unseen:
                unseen.remove(rule)
                print(f"without the {name} ({route}): caught, {rule}: {detail}", flush=True)
        if not unseen:
            return True
    print(f"without the {name} ({route}): NOT CAUGHT, {', '.join(unseen)}", flush=True)
    return False


async def passes(arguments: argparse.Namespace, folder: Path) -> bool:
    routes, seed = ROUTES if arguments.route == "both" else (arguments.route,), arguments.seed
    total = len(KINDS) * len(routes) if arguments.short else arguments.faults or (None if arguments.sabotage else 500)
    shares = [total and (total + place) // len(routes) for place in range(len(routes))]
    results = await asyncio.gather(
        *(survives(route, folder, seed, share, arguments.sabotage) for route, share in zip(routes, shares, strict=True))
    )
    if arguments.short:
        results += await asyncio.gather(
            is_caught("fence", routes[-1], folder, seed), is_caught("recheck", routes[0], folder, seed)
        )
    return all(results)


def main() -> int:
    arguments = read_arguments()
    # A developer's own settings must not reach the app under test.
    for name in [name for name in os.environ if name.startswith(("ELEMENTS_", "PG"))]:
        del os.environ[name]
    # Ends like Ctrl-C, so that no server or frozen process is left behind.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    folder = Path(tempfile.mkdtemp(prefix="elements-faults-"))
    print(f"Seed {arguments.seed}. Ledgers and logs are in {folder}, and stay there if the run fails.", flush=True)
    try:
        passed = asyncio.run(passes(arguments, folder))
    except KeyboardInterrupt:
        return 130
    if passed:
        shutil.rmtree(folder)
    print("PASSED" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
