"""A user's open transaction holds up only the jobs that it has cancelled or replaced."""

import json
from collections.abc import Iterator

from faults.evidence import Evidence, Violation


def hold_ups(evidence: Evidence) -> Iterator[Violation]:
    for event in evidence.of_kind("waited for a user"):
        yield Violation("worker waited for a user", event.value)
    # A job whose worker has died is a suspect, and waits for the other suspects whatever a user does.
    suspects = {lapse.job for lapse in evidence.lapses}
    for event in evidence.of_kind("held up"):
        if jobs := sorted(set(json.loads(event.value)) - suspects):
            yield Violation("unrelated job held up", f"jobs {jobs} did not finish beside an open transaction")
