"""An order is shipped, or refunded and reported. Each atomic step's write exists once, and branches don't mix."""

from collections import Counter
from collections.abc import Iterator

from faults.evidence import Evidence, Violation, grouped
from faults.roster import ORDER, REFUSED


def entries(evidence: Evidence) -> Iterator[Violation]:
    for entry, count in Counter(evidence.entries).items():
        if count > 1:
            yield Violation("atomic step doubled", f"order {entry.ref!r} was {entry.what} {count} times")
    by_order = grouped(evidence.entries, lambda entry: entry.ref)
    for order in evidence.jobs:
        if order.name != ORDER or order.state not in ("succeeded", "failed") or order.created_at > evidence.horizon:
            continue
        made, is_refused = {entry.what for entry in by_order[order.ref]}, order.ref.endswith(REFUSED)
        story = f"order {order.ref!r}, job {order.id}, has {order.state} and was {sorted(made)}"
        if not made >= {"charged", "reserved", *([] if is_refused else ["shipped"])}:
            yield Violation("atomic step lost", story)
        if is_refused != ("refunded" in made) or (is_refused and "shipped" in made):
            yield Violation("wrong refund", story)
        if (order.state == "failed") != ("reported" in made):
            yield Violation("wrong on_failure", story)


def branches(evidence: Evidence) -> Iterator[Violation]:
    for job, events in grouped(evidence.of_kind("quoted"), lambda event: event.job).items():
        results = {(event.group, event.value) for event in events}
        if not len(results) == len({call for call, _ in results}) == len({result for _, result in results}):
            yield Violation("branches crossed", f"job {job}: {sorted(results)}")
