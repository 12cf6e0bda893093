"""Whether the figures level off, and hold in or recover after the long transaction."""

from collections.abc import Callable, Iterable
from statistics import mean, median
from typing import NamedTuple

from benchmarks.soak.samples import Sample

# The phases of a run, each with its share of the time.
PHASES = {
    "warming up": 0.1,
    "before": 1 / 6,
    "transaction": 1 / 3,
    "recovering": 2 / 15,
    "after": 2 / 15,
    "end": 2 / 15,
}


class Check(NamedTuple):
    """In `phase`, the figure may be at most `factor` times what it was in the phase `against`, plus `slack`."""

    claim: str
    figure: str
    summary: Callable[[Iterable[float]], float]
    against: str
    factor: float
    slack: float
    phase: str = "end"


CHECKS = (
    Check("Jobs' latency holds in the transaction", "job_ms", median, "before", 2, 0, phase="transaction"),
    Check("So does that of limits and signals", "others_ms", median, "before", 2, 0, phase="transaction"),
    Check("The latter recovers", "others_ms", median, "before", 2, 50),
    Check("Jobs' latency recovers", "job_ms", median, "before", 2, 50),
    Check("Ticks' lateness recovers", "tick_ms", median, "before", 2, 50),
    Check("Memory levels off", "memory_mib", max, "before", 1.1, 5),
    Check("Pruning keeps up", "live_rows", mean, "before", 1.3, 1000),
    Check("Vacuum catches up", "dead_rows", mean, "before", 1.5, 5000),
    # Postgres reuses the room that a long transaction cost, and need not give it back.
    Check("Tables level off", "tables_mib", max, "after", 1.1, 1),
    Check("Indexes level off", "indexes_mib", max, "after", 1.1, 1),
)


class Finding(NamedTuple):
    passed: bool
    text: str


def judge(phases: dict[str, list[Sample]], rate: float, failures: int) -> list[Finding]:
    reached = mean(sample.rate for samples in phases.values() for sample in samples)
    findings = [
        Finding(reached >= 0.95 * rate, f"The load is reached: {reached:,.0f} of {rate:,.0f} jobs a second"),
        Finding(failures == 0, f"No attempt or run fails or is lost: {failures} did"),
    ]
    for check in CHECKS:
        seen = {name: check.summary(getattr(sample, check.figure) for sample in phases[name]) for name in phases}
        limit = seen[check.against] * check.factor + check.slack
        course = ", ".join(f"{name} {value:,.0f}" for name, value in seen.items())
        findings.append(
            Finding(seen[check.phase] <= limit, f"{check.claim} ({check.figure}): {course}; the limit is {limit:,.0f}")
        )
    return findings
