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
from faults.sabotage import SABOTAGES, rounds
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
    mode.add_argument("--short", action="store_true", help="each kind once a route; then every sabotage must be caught")
    mode.add_argument(
        "--sabotage",
        choices=[*SABOTAGES, "all"],
        help="take a safeguard out, so that the run fails; all passes if each is caught",
    )
    parser.add_argument("--faults", type=int, help="how many must land, over all routes (default: 1000)")
    arguments = parser.parse_args()
    if arguments.faults is not None and (arguments.faults < 1 or arguments.short):
        parser.error("--faults takes a number from 1, and does not go with --short.")
    if not find_libfaketime():
        parser.error("libfaketime was not found. On Debian or Ubuntu: apt install libfaketime")
    if arguments.route != "direct" and not find_program("pgbouncer"):
        parser.error("pgbouncer was not found. Install it, or pass --route direct.")
    return arguments


async def survives(route: str, folder: Path, seed: int, count: int | None, sabotage_name: str | None) -> bool:
    random, sabotages = Random(f"{seed} {route}"), [SABOTAGES[sabotage_name]] if sabotage_name else []
    acts = [sabotages[0].faults if count is None else plan(random, count)]
    verdict = await trial(route, folder / route, acts, random, sabotages)
    print(describe(verdict), flush=True)
    return not verdict.violations and not verdict.tally.abandoned


async def are_caught(names: list[str], route: str, folder: Path, seed: int) -> bool:
    random, unseen = Random(seed), {rule: name for name in names for rule in SABOTAGES[name].rules}
    for attempt in range(_SABOTAGE_TRIES):
        sabotages = [SABOTAGES[name] for name in names if name in unseen.values()]
        acts = [sabotage.faults for sabotage in sabotages]
        verdict = await trial(route, folder / f"{names[0]}-{attempt}", acts, random, sabotages)
        for rule, detail in verdict.violations:
            if name := unseen.pop(rule, None):
                print(f"sabotage {name} ({route}): caught, {rule}: {detail}", flush=True)
        if not unseen:
            return True
    for rule, name in unseen.items():
        print(f"sabotage {name} ({route}): NOT CAUGHT, {rule}", flush=True)
    return False


async def all_are_caught(routes: tuple[str, ...], folder: Path, seed: int) -> bool:
    waiting = rounds()

    async def lane(route: str) -> list[bool]:
        return [await are_caught(names, route, folder, seed) for names in waiting]

    return all(map(all, await asyncio.gather(*map(lane, routes))))


async def passes(arguments: argparse.Namespace, folder: Path) -> bool:
    routes, seed = ROUTES if arguments.route == "both" else (arguments.route,), arguments.seed
    if arguments.sabotage == "all":
        return await all_are_caught(routes, folder, seed)
    total = len(KINDS) * len(routes) if arguments.short else arguments.faults or (None if arguments.sabotage else 1000)
    shares = [total and (total + place) // len(routes) for place in range(len(routes))]
    results = await asyncio.gather(
        *(
            survives(route, folder, seed, share, arguments.sabotage)
            for route, share in zip(routes, shares, strict=True)
            if share != 0
        )
    )
    return all(results) and (not arguments.short or await all_are_caught(routes, folder, seed))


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
