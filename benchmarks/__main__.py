"""`python -m benchmarks [names...]` runs measures, and prints each against its goals."""

import argparse
import asyncio
import signal
import sys
import time
import traceback
from contextlib import suppress
from importlib.util import find_spec

from benchmarks import report
from benchmarks.figure import Figure
from benchmarks.machine import describe_machine
from benchmarks.measures import (
    agents,
    burst,
    children,
    commits,
    drain,
    enqueue,
    idle,
    lateness,
    limits,
    memory,
    parsing,
    process,
    requests,
    scale,
    streams,
    upgrade,
)
from benchmarks.roster import GRAPHILE, NODE_MODULES, OURS, PEERS, Contender
from benchmarks.stage import SERVER_SETTINGS, Stage
from tests.support.postgres import Cluster

# Those of one group run at the same time: they only wait, and hardly use the cores.
_GROUPS = [
    [lateness.lateness, idle.idle],
    [lateness.crowd],
    [lateness.minute],
    [burst.burst],
    [drain.defaults],
    [drain.drain100],
    [drain.steps],
    [enqueue.pickup],
    [enqueue.signal],
    [enqueue.enqueue],
    [commits.commits],
    [children.children],
    [streams.streams],
    [limits.held],
    [limits.paced],
    [process.process],
    [parsing.parsing],
    [memory.memory],
    [memory.growth],
    [requests.requests],
    [scale.scale],
    [upgrade.upgrade],
    [agents.agents],
]
NAMES = [measure.__name__ for group in _GROUPS for measure in group]
# They would take the whole run past ten minutes.
_ONLY_BY_NAME = ["minute", "crowd", "upgrade", "agents"]
_PEERS_NEED = ["pgqueuer", "oban", "dbos", "awa", "absurd_sdk", "absurdctl", "matplotlib"]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measures speed beside other queues.")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(NAMES)} (default: all but {', '.join(_ONLY_BY_NAME)})")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="runs of each measure (default: 3)")
    parser.add_argument("--loop", choices=["uvloop", "asyncio"], default="uvloop", help="every process's event loop")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--ours-only", action="store_true", help="leave out the peers")
    modules = [peer.module for peer in PEERS]
    either.add_argument("--against", nargs="+", choices=modules, default=modules, help="only these peers")
    either.add_argument("--write", action="store_true", help="save the figures in docs/performance.md, and plot them")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"no measure is called {name!r}. There are: {', '.join(NAMES)}.")
    if arguments.runs < 1:
        parser.error("--runs must be 1 or more.")
    if sys.platform != "linux":
        parser.error("memory and CPU time are read from /proc, so this needs Linux.")
    if not arguments.ours_only and not all(map(find_spec, _PEERS_NEED)):
        parser.error("the peers are not installed here. Use `make bench`, or add --ours-only.")
    if not find_spec(arguments.loop):
        parser.error("uvloop is not installed here. Use `make bench`, or add --loop asyncio.")
    arguments.names = arguments.names or [name for name in NAMES if name not in _ONLY_BY_NAME]
    return arguments


def peers_at_hand(modules: list[str]) -> list[Contender]:
    peers = [peer for peer in PEERS if peer.module in modules]
    if GRAPHILE in peers and not (NODE_MODULES / ".bin" / "node").exists():
        print(f"{GRAPHILE.name} is left out. `make bench` installs it where there is an npm.", file=sys.stderr)
        peers.remove(GRAPHILE)
    return peers


async def measure_all(stage: Stage, names: list[str], results: dict[str, list[Figure]]) -> None:
    """Fills `results` as it goes, so that neither a failure nor Ctrl-C costs the other measures' minutes."""
    for group in _GROUPS:
        chosen = {measure.__name__: measure for measure in group if measure.__name__ in names}
        if not chosen:
            continue
        began = time.monotonic()
        print(f"Measuring {' and '.join(chosen)}... ", end="", file=sys.stderr, flush=True)
        outcomes = await asyncio.gather(*(measure(stage) for measure in chosen.values()), return_exceptions=True)
        print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
        for name, outcome in zip(chosen, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                traceback.print_exception(outcome)
            else:
                results[name] = outcome


def main() -> None:
    arguments = read_arguments()
    # The children lead their own process groups, so only an orderly end takes them along.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    contenders = [OURS] if arguments.ours_only else [OURS, *peers_at_hand(arguments.against)]
    results: dict[str, list[Figure]] = {}
    with Cluster(fsync=True, settings=SERVER_SETTINGS) as cluster, suppress(KeyboardInterrupt):
        stage = Stage(cluster, contenders, arguments.runs, arguments.loop)
        machine = describe_machine(stage)
        asyncio.run(measure_all(stage, arguments.names, results))
    if figures := [figure for measured in results.values() for figure in measured]:
        print(f"\n{report.tables(figures)}\n\n{machine}")
        if arguments.write:
            report.write(figures, machine, NAMES)
    if missing := [name for name in arguments.names if name not in results]:
        sys.exit(f"No figure for {', '.join(missing)}.")


if __name__ == "__main__":
    main()
