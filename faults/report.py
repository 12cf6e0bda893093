"""A verdict in words."""

import statistics
from collections import Counter

from faults.checks.processes import recovery_times
from faults.evidence import grouped
from faults.kinds import KINDS
from faults.roster import ORDER
from faults.trial import Verdict

_EXAMPLES = 3


def describe(verdict: Verdict) -> str:
    tally, evidence = verdict.tally, verdict.evidence
    statuses = Counter[str]()
    for run in evidence.runs:
        statuses[run.status] += run.missed_count or 1
    wake_ups = {(event.job, event.number) for event in evidence.of_kind("start") if event.number}
    waits = {(event.job, event.number, event.value) for event in evidence.of_kind("woke")}
    names = Counter(job.name for job in evidence.jobs)
    recoveries = [seconds for _, seconds in recovery_times(evidence)]
    lines = [
        f"{verdict.route}: {tally.landed.total()} faults landed in {evidence.horizon - evidence.began:.0f} s "
        f"({tally.missed.total()} more tries missed), {len(verdict.violations)} violations",
        *(f"  {tally.landed[kind]:5}  {kind}" for kind in KINDS if tally.landed[kind]),
        f"  ticks: {', '.join(f'{count} {status}' for status, count in statuses.most_common())}",
        f"  {len(evidence.commits)} atomic commits, {len(evidence.jobs)} jobs, {len(waits)} waits, "
        f"{len(wake_ups)} wake-ups, {len(evidence.of_kind('boot'))} processes",
        f"  {len(evidence.of_kind('sent'))} signals, {names['Child']} children, "
        f"{names['Exclusive'] + names['Paced']} jobs under limits, {names['Isolated']} in child processes, "
        f"{len(evidence.of_kind('told'))} messages to agents, {len(evidence.lapses)} leases taken over",
        f"  {names[ORDER]} orders, {len(evidence.entries)} writes of atomic steps, "
        f"{sum(entry.what == 'refunded' for entry in evidence.entries)} refunds",
        f"  {len(evidence.of_kind('decided'))} decisions on tool calls, "
        f"{len({event.value for event in evidence.of_kind('streamed')})} streamed answers",
        f"  back at work after a fault: median {statistics.median(recoveries):.1f} s, longest {max(recoveries):.1f} s",
        *("  PgBouncer exited by itself, and was started again" for _ in evidence.of_kind("pgbouncer exited")),
        *(f"  NEVER LANDED: {kind}" for kind in tally.abandoned),
    ]
    for rule, violations in grouped(verdict.violations, lambda violation: violation.rule).items():
        lines.append(f"  VIOLATION, {rule} ({len(violations)}):")
        lines += (f"    {violation.detail}" for violation in violations[:_EXAMPLES])
    return "\n".join(lines)
