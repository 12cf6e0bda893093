"""The checker. Each check is a pure function from the evidence to its violations."""

from faults.checks import (
    accounts,
    agents,
    calendars,
    children,
    jobs,
    limits,
    orders,
    processes,
    signals,
    ticks,
    timers,
    transactions,
)
from faults.evidence import Evidence, Violation

_CHECKS = (
    ticks.starts,
    ticks.outcomes,
    ticks.commits,
    ticks.overlaps,
    accounts.every_tick,
    jobs.accepted,
    jobs.outcomes,
    jobs.fence,
    jobs.overlaps,
    jobs.keys,
    jobs.hand_offs,
    timers.earliness,
    timers.steps,
    timers.wake_ups,
    calendars.every_wake_up,
    signals.letters,
    signals.waking,
    children.parents,
    limits.concurrency,
    limits.rate,
    limits.places,
    orders.entries,
    orders.branches,
    transactions.hold_ups,
    agents.messages,
    agents.approvals,
    agents.answers,
    processes.recovery,
    processes.orphans,
    processes.breakdowns,
)


def violations(evidence: Evidence) -> list[Violation]:
    return [violation for check in _CHECKS for violation in check(evidence)]
