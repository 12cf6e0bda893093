"""Sorts a phrase's clauses by what they answer, and refuses those that make two schedules of it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from .durations import read_period
from .errors import SEPARATE_TASKS
from .syntax import Node
from .units import DAILY, HOUR, Period
from .words import Word

_DAY_RULES = ("weekdays", "alternate_weekdays", "months", "dates")
# These may go on in a second clause, if it follows at once: "at 9am and at 5pm".
_CONTINUED = ("weekdays", "months", "dates", "times", "offsets")
_REPEATABLE = ("frequency", "scope", "offsets")


class Frequency(NamedTuple):
    period: Period
    node: Node

    @property
    def is_scope(self) -> bool:
        """Whether it frames another clause ("of every month") rather than standing alone ("every month")."""
        return self.node.rule == "scope"


@dataclass
class Clauses:
    whole: Node
    frequencies: list[Frequency] = field(default_factory=list)
    excepted: list[Node] = field(default_factory=list)
    by_rule: dict[str, list[Node]] = field(default_factory=lambda: defaultdict(list))
    after_comma: list[Node] = field(default_factory=list)

    def all(self, rule: str) -> list[Node]:
        return self.by_rule.get(rule, [])

    def one(self, rule: str) -> Node | None:
        return next(iter(self.all(rule)), None)

    @property
    def names_days(self) -> bool:
        return any(self.all(rule) for rule in _DAY_RULES)


def sort_clauses(whole: Node) -> Clauses:
    clauses = Clauses(whole)
    previous: Node | None = None
    # An exception lists days while `excepting`, but later clauses may narrow it while `in_reach`.
    excepting, in_reach, position = False, False, 0
    for node in whole.children:
        link = whole.words[position] if whole.words[position].kind == "JOIN" else None
        position += len(node.words) + bool(link)
        if node.rule == "exception":
            if in_reach and (not link or link.text == ","):
                raise node.refused(
                    "could add to the exception or undo it", 'Write one "except", and join its days with "and".'
                )
            [node], excepting, in_reach = node.children, True, True
        elif excepting and previous and node.rule in _DAY_RULES:
            _check_exception_goes_on(previous, link, node)
        else:
            in_reach = in_reach and not _sets_pace(clauses, node)
            _check_link(clauses, None if excepting else previous, link, node)
            if in_reach and _may_narrow_exception(clauses, node):
                raise node.refused(
                    "doesn't show whether this is part of the exception",
                    'Only whole days can be excepted. Say when to run first, and put the "except" part last.',
                )
            _check_days_govern_all(clauses, previous, node)
            excepting = False
        _check_range(node)
        if previous and not link and previous.words[-1].kind in ("PAST", "BEFORE") and node.words[0].kind == "CLOCK":
            raise previous.refused("has a two-part time in a list or range", 'Give the time itself, as in "8:45am".')
        if excepting:
            clauses.excepted.append(node)
        else:
            _add(clauses, node)
        previous = node
    return clauses


def read_frequency(node: Node) -> Frequency:
    period = node.child("period") or Node("period", node.words[1:], ())
    frequency = Frequency(read_period(period), node)
    is_vague = frequency.is_scope and node.words[0].text != "of" and not node.first("EVERY")
    if is_vague and frequency.period in (DAILY, Period("week")):
        raise node.refused("could mean all of it or the working part", 'Write "on weekdays" or "between 9am and 5pm".')
    return frequency


def _add(clauses: Clauses, node: Node) -> None:
    clauses.by_rule[node.rule].append(node)
    if node.rule in ("frequency", "scope"):
        clauses.frequencies.append(read_frequency(node))
    if node.rule == "count":
        words = clauses.whole.words
        following = words[words.index(node.words[0]) + 1 :]
        if not following or following[0].kind != "EVERY":
            raise node.refused("doesn't say how often", 'A schedule repeats. Write "once a day at 9am", say.')


def _sets_pace(clauses: Clauses, node: Node) -> bool:
    """Tell whether a clause after an exception opens the main part, as in "except sundays, every 5m"."""
    if node.words[0].kind != "EVERY" or node.rule not in ("frequency", "part") or _intervals(clauses):
        return False
    period = read_frequency(node).period if node.rule == "frequency" else DAILY
    return period.measure == "second" or period == DAILY or (period.size == 1 and not clauses.by_rule)


def _may_narrow_exception(clauses: Clauses, node: Node) -> bool:
    """Spot "except sundays from 2am to 4am", where only a clause that can't pick some of the runs is safe."""
    intervals = _intervals(clauses)
    if node.rule == "offsets":
        return bool(clauses.all("offsets")) or any(step < HOUR for step in intervals)
    if node.rule == "times":
        return bool(intervals)
    if node.rule == "frequency":
        return read_frequency(node).period.measure != "second"
    return node.rule not in ("count", "start_date", "zone")


def _intervals(clauses: Clauses) -> list[int]:
    return [f.period.size for f in clauses.frequencies if f.period.measure == "second"]


def _check_link(clauses: Clauses, previous: Node | None, link: Word | None, node: Node) -> None:
    if link and previous and previous.rule == node.rule and node.rule in _CONTINUED:
        return
    if link and link.text != ",":
        raise link.refused(
            "joins two different things", f"Leave this word out if they narrow each other. {SEPARATE_TASKS}"
        )
    if clauses.all(node.rule) and node.rule not in _REPEATABLE:
        raise node.refused(
            "answers the same question twice",
            f'List them together, as in "mon and fri at 9am and 5pm". {SEPARATE_TASKS}',
        )
    if link:
        clauses.after_comma.append(node)


def _check_days_govern_all(clauses: Clauses, previous: Node | None, node: Node) -> None:
    """Refuse "daily at 9am and 5pm on fridays" and "starting at 9am on monday"."""
    if not previous or node.rule not in ("weekdays", "dates") or node.words[0].kind != "ON":
        return
    has_days = clauses.one("weekdays") or clauses.one("dates") or any(f.period == DAILY for f in clauses.frequencies)
    several_times = sum(len(times.all("CLOCK")) for times in clauses.all("times")) > 1
    if previous.rule == "start_time" or (previous.rule == "times" and has_days and several_times):
        raise node.refused(
            "doesn't show whether these days go with all of it or only the last time",
            f"Put the days first. {SEPARATE_TASKS}",
        )


def _check_exception_goes_on(previous: Node, link: Word | None, node: Node) -> None:
    if not link or node.words[0].kind == "EVERY" or (link.text == "," and previous.rule != node.rule):
        raise node.refused(
            "doesn't show whether these days are excepted too",
            'Put the "except" part last, and join its days with "and".',
        )


def _check_range(node: Node) -> None:
    if node.rule in _DAY_RULES and node.first("FROM") and not node.first("TO"):
        raise node.refused(
            "has a range with no end",
            'Write "from monday to friday", or a whole date: "starting 2027-02-08".',
        )
