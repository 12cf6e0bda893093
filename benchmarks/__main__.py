"""`python -m benchmarks [names...]` runs measures, and prints each against its target."""

import argparse
import asyncio
import signal
import string
import sys
import time
import traceback
from importlib.util import find_spec

from benchmarks import report
from benchmarks.figure import Figure
from benchmarks.machine import describe_machine
from benchmarks.measures import burst, drain, enqueue, idle, lateness, memory, requests, scale
from benchmarks.roster import OBAN, OURS, PGQUEUER
from benchmarks.stage import SERVER_SETTINGS, Stage
from tests.support.postgres import Cluster

# Those of one group run at the same time: they only wait, and hardly use the cores.
_GROUPS = [
    [lateness.lateness],
    [lateness.crowd],
    [lateness.minute, idle.idle],
    [burst.burst],
    [drain.drain10],
    [drain.drain100],
    [enqueue.pickup],
    [enqueue.enqueue],
    [memory.memory],
    [memory.growth],
    [requests.requests],
    [scale.scale],
]
NAMES = [measure.__name__ for group in _GROUPS for measure in group]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measures speed beside PgQueuer and Oban.")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; drain means both (default: all)")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="runs of each measure (default: 3)")
    parser.add_argument("--loop", choices=["uvloop", "asyncio"], default="uvloop", help="every process's event loop")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--ours-only", action="store_true", help="leave the peers out")
    either.add_argument("--write", action="store_true", help="save the figures in docs/performance.md, and plot them")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in NAMES and name != "drain":
            parser.error(f"no measure is called {name!r}. There are: {', '.join(NAMES)}.")
    if arguments.runs < 1:
        parser.error("--runs must be 1 or more.")
    if sys.platform != "linux":
        parser.error("memory and CPU time are read from /proc, so this needs Linux.")
    if not arguments.ours_only and not all(map(find_spec, ("pgqueuer", "oban", "matplotlib"))):
        parser.error("the peers are not installed here. Use `make bench`, or add --ours-only.")
    if not find_spec(arguments.loop):
        parser.error("uvloop is not installed here. Use `make bench`, or add --loop asyncio.")
    arguments.names = [name for name in NAMES if {name, name.rstrip(string.digits)} & set(arguments.names or NAMES)]
    return arguments


async def measure_all(stage: Stage, names: list[str]) -> tuple[list[Figure], list[str]]:
    """The figures, and the measures that failed. One failure does not cost the others' minutes."""
    figures, failed = [], []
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
                failed.append(name)
            else:
                figures += outcome
    return figures, failed


def main() -> None:
    arguments = read_arguments()
    # The children lead their own process groups, so only an orderly end takes them along.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    contenders = [OURS] if arguments.ours_only else [OURS, PGQUEUER, OBAN]
    with Cluster(fsync=True, settings=SERVER_SETTINGS) as cluster:
        stage = Stage(cluster, contenders, arguments.runs, arguments.loop)
        machine = describe_machine(stage)
        figures, failed = asyncio.run(measure_all(stage, arguments.names))
    print(f"\n{report.table(figures, padded=True)}\n\n{machine}")
    if arguments.write and figures:
        report.write(figures, machine, NAMES)
    if failed:
        sys.exit(f"No figure for {', '.join(failed)}: see above.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
