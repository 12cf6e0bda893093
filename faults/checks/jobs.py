"""A job that was accepted is done in the end, and no job comes from nowhere."""

import math
from collections import Counter
from collections.abc import Iterator

from faults.checks.calls import calls, ends, overlapping
from faults.evidence import Evidence, Violation, grouped
from faults.roster import ENQUEUER, LASTING, ORDER, REFUSED


def accepted(evidence: Evidence) -> Iterator[Violation]:
    stored = {job.id: job for job in evidence.jobs}
    for event in evidence.of_kind("accepted"):
        job = stored.get(event.job or 0)
        if job is None or job.name != event.name or (job.ref != event.value and job.name != "Replaced"):
            yield Violation("job lost", f"{event.name} {event.value!r} was accepted as {event.job}, which is {job}")


def outcomes(evidence: Evidence) -> Iterator[Violation]:
    finishes = [event for event in evidence.of_kind("finish") if event.job is not None]
    finished = {(event.job, event.value, event.attempt, event.pid) for event in finishes}
    for job in evidence.jobs:
        owed_state = "failed" if job.name == ORDER and job.ref.endswith(REFUSED) else "succeeded"
        # What on_failure did is seen in the orders' entries.
        has_finished = job.name.endswith(".on_failure") or (job.id, job.ref, job.attempts, job.pid) in finished
        if job.state == "running" and (job.started_at or 0) <= evidence.horizon:
            yield Violation("left running", str(job))
        elif job.state == "succeeded" and not has_finished:
            yield Violation("false success", str(job))
        elif job.state != owed_state and job.name not in LASTING and job.created_at <= evidence.horizon:
            yield Violation("job lost", str(job))
    # Delivery is at least once, but each repeat is a new attempt, after a failure or a death.
    # A retry counts attempts from one again, and that of a parent retries its children.
    refs = {job.id: job.ref for job in evidence.jobs}
    retries = Counter(refs.get(event.job or 0, "").partition("/")[0] for event in evidence.of_kind("cancelled"))
    # A thread may still finish after its worker has handed the job back, which uses no attempt.
    stoppable = [event for event in finishes if event.name != "Stubborn"]
    for key, count in Counter((e.name, e.job, e.value, e.number, e.attempt) for e in stoppable).items():
        if count > 1 + retries[key[2].partition("/")[0]]:
            yield Violation("attempt doubled", "{} {} {!r}, wake-up {}, attempt {}".format(*key))


def fence(evidence: Evidence) -> Iterator[Violation]:
    """A worker reports an attempt once that has ended, so a report from before then is a stale worker's."""
    ended = ends(evidence)
    starts = grouped(evidence.of_kind("start"), lambda event: (event.job, event.attempt, event.pid))
    for ending in evidence.endings:
        for call in starts[ending.job, ending.attempt, ending.pid]:
            if call.at < ending.at < ended.get(call.run, math.inf):
                story = f"{call.name} {call.job}: attempt {call.attempt} was ended while {call.pid} still ran it"
                yield Violation("stale write", story)


def overlaps(evidence: Evidence) -> Iterator[Violation]:
    """Cancelled or not, an attempt has its job to itself for as long as it has its lease."""
    for job, spans in grouped(calls(evidence), lambda call: call.start.job).items():
        for first, second in overlapping(spans):
            story = f"{first.name} {job}: {second.pid} began it at {second.at:.3f}, while {first.pid} still ran it"
            yield Violation("job overlapped itself", story)


def keys(evidence: Evidence) -> Iterator[Violation]:
    for (name, ref), jobs in grouped(evidence.jobs, lambda job: (job.name, job.ref)).items():
        if len(jobs) > 1:
            rule = "child doubled" if name == "Child" else "job doubled"
            yield Violation(rule, f"{name} {ref!r} is stored as {[job.id for job in jobs]}")
    done = grouped(
        (event.value.split() for event in evidence.of_kind("finish") if event.name == "Replaced"), lambda ref: ref[0]
    )
    updates = (event for event in evidence.of_kind("accepted") if event.name == "Replaced")
    for event in (event for event in updates if event.at <= evidence.horizon):
        key, version = event.value.split()
        if not any(int(ran) >= int(version) for _, ran in done[key]):
            yield Violation("update lost", f"job {event.job} never ran as {event.value!r} or anything later")


def hand_offs(evidence: Evidence) -> Iterator[Violation]:
    committed = {str(commit.tick) for commit in evidence.commits if commit.name == ENQUEUER}
    enqueued = {job.ref for job in evidence.jobs if job.name == "FollowUp"}
    for tick in sorted(committed ^ enqueued):
        problem = "committed without its job" if tick in committed else "left a job without committing"
        yield Violation("hand-off torn", f"{ENQUEUER} at {tick} {problem}")
