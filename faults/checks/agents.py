"""An agent's model is shown each message once, its tools obey each decision, and its answers stream whole."""

from collections.abc import Iterator

from faults.evidence import Evidence, Violation, grouped
from faults.roster import ANSWER_WORDS


def messages(evidence: Evidence) -> Iterator[Violation]:
    seen = set[str]()
    for request in dict.fromkeys(event.value for event in evidence.of_kind("shown")):
        seen.update(texts := request.split())
        for sent in grouped(texts, lambda text: text.rpartition("-")[0]).values():
            numbers = [int(text.rpartition("-")[2]) for text in sent]
            if len(set(numbers)) < len(numbers):
                yield Violation("message doubled", request)
            elif numbers != list(range(numbers[0], numbers[0] + len(numbers))):
                yield Violation("message out of order", request)
    for event in evidence.of_kind("told"):
        if event.at <= evidence.horizon and event.value not in seen:
            yield Violation("message lost", f"{event.value}, to job {event.job}")


def approvals(evidence: Evidence) -> Iterator[Violation]:
    """A decision can commit and its answer be lost, so one that was only tried may have counted."""
    ran = {event.value for event in evidence.of_kind("tool ran")}
    allowed = {event.value for event in evidence.of_kind("deciding") if event.name == "approve"}
    for call, (decision, *others) in grouped(evidence.of_kind("decided"), lambda event: event.value).items():
        if others:
            yield Violation("decided twice", call)
        elif decision.name == "deny":
            allowed.discard(call)
        elif decision.at <= evidence.horizon and call not in ran:
            yield Violation("approval lost", call)
    yield from (Violation("ran without approval", call) for call in ran - allowed)


def answers(evidence: Evidence) -> Iterator[Violation]:
    streamed = {event.value for event in evidence.of_kind("streamed")}
    for answer in streamed:
        if not answer or answer.split() != answer.split()[:1] * ANSWER_WORDS:
            yield Violation("answer not whole", repr(answer))
    # A conversation's readers may all have died, but they can't have read past an answer without seeing it.
    for replies in grouped(evidence.of_kind("replied"), lambda event: event.job).values():
        texts = list(dict.fromkeys(reply.value for reply in replies))
        read = max((place for place, text in enumerate(texts) if text in streamed), default=0)
        yield from (Violation("answer not streamed", text) for text in texts[:read] if text not in streamed)
