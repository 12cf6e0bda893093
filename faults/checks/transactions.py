"""A user's open transaction holds up only the jobs that it has cancelled or replaced."""

from collections.abc import Iterator

from faults.evidence import Evidence, Violation


def hold_ups(evidence: Evidence) -> Iterator[Violation]:
    for event in evidence.of_kind("waited for a user"):
        yield Violation("worker waited for a user", event.value)
    for event in evidence.of_kind("held up"):
        yield Violation("unrelated job held up", f"jobs {event.value} did not finish beside an open transaction")
