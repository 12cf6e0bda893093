"""Each tick's starts, history and commits must tell one story."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from faults.evidence import Evidence, Run, Violation, grouped
from faults.roster import ON_PURPOSE, TASKS


def tries_by_tick(evidence: Evidence) -> dict[tuple[str, float | None], list[Run]]:
    return grouped((run for run in evidence.runs if run.status != "missed"), lambda run: (run.name, run.tick))


def starts(evidence: Evidence) -> Iterator[Violation]:
    tries = tries_by_tick(evidence)
    began = grouped((event for event in evidence.of_kind("start") if event.job is None), lambda e: (e.name, e.due))
    for (name, tick), events in began.items():
        pids = [event.pid for event in events]
        if len(events) > 1 and not TASKS[name].atomic:
            yield Violation("tick started twice", f"{name} at {tick}, by {pids}")
        if unrecorded := Counter(pids) - Counter(run.pid for run in tries[name, tick]):
            yield Violation("start without history", f"{name} at {tick}, by {list(unrecorded)}")


def outcomes(evidence: Evidence) -> Iterator[Violation]:
    finished = {(event.name, event.due, event.pid) for event in evidence.of_kind("finish")}
    for (name, tick), runs in tries_by_tick(evidence).items():
        atomic, last = TASKS[name].atomic, runs[-1]
        story = f"{name} at {tick}: {[(run.id, run.status, run.pid) for run in runs]}"
        if any(not atomic or run.status != "interrupted" for run in runs[:-1]):
            yield Violation("tick claimed twice", story)
        given_up = (last.status == "interrupted" and last.tick <= evidence.horizon) or (
            last.status == "lost" and len(runs) < 3
        )
        if atomic and given_up:
            yield Violation("atomic tick not rerun", story)
        for run in runs:
            if run.status == "running" and run.ran_at <= evidence.horizon:
                yield Violation("left running", story)
            if run.status == "succeeded" and (name, tick, run.pid) not in finished:
                yield Violation("false success", story)
            # No fault is the task's own exception, and for an atomic task that would forfeit the rerun.
            is_failure = run.status in ("failed", "timed_out")
            if is_failure and ON_PURPOSE not in (run.error or "") and not _had_slow_statement(evidence, run):
                yield Violation("false failure", f"{story}\n{run.error}")


def _had_slow_statement(evidence: Evidence, run: Run) -> bool:
    """The host's statement_timeout rightly fails a task if Postgres stalls, but not if a fault hit its process."""
    if not (run.error or "").endswith("canceling statement due to statement timeout"):
        return False
    own = [event.at for event in evidence.events if (event.name, event.due, event.pid) == (run.name, run.tick, run.pid)]
    hits = [event.at for event in evidence.of_kind("healed") if event.pid == run.pid]
    return bool(own) and not any(min(own) < at < max(own) + 1 for at in hits)


def commits(evidence: Evidence) -> Iterator[Violation]:
    made = grouped(evidence.commits, lambda commit: (commit.name, commit.tick))
    owed = grouped(
        (run for run in evidence.runs if run.status == "succeeded" and TASKS[run.name].atomic),
        lambda run: (run.name, run.tick),
    )
    for key in sorted(made.keys() | owed.keys()):
        committers, winners = [commit.pid for commit in made[key]], [run.pid for run in owed[key]]
        if len(committers) > 1 or committers != winners:
            yield Violation("wrong commits", f"{key[0]} at {key[1]}: committed by {committers}, succeeded on {winners}")


def overlaps(evidence: Evidence) -> Iterator[Violation]:
    """A run whose success was recorded held its claim throughout, so no two of those may overlap."""
    succeeded = {(run.name, run.tick, run.pid) for run in evidence.runs if run.status == "succeeded"}
    began = {event.run: event.at for event in evidence.of_kind("start")}
    # An atomic tick may have finished on that process before, and then lost its commit.
    last_finish = {(event.name, event.due, event.pid): event for event in evidence.of_kind("finish")}
    finishes = sorted((event for key, event in last_finish.items() if key in succeeded), key=lambda e: e.at)
    for name, events in grouped(finishes, lambda event: event.name).items():
        for earlier, later in pairwise(events):
            if began[later.run] < earlier.at:
                yield Violation("task overlapped itself", f"{name} at {earlier.due} and at {later.due}")
