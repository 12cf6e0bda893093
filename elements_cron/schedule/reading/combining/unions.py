"""Cuts "weekdays at 9am and weekends at 11am" into its parts, and finds what a reader might take them to share."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from ...values.units import MONTHLY, Period
from ..clauses import NAMED_DAYS, Clause, Clauses
from .order import clash, mark_exceptions

Part = list[Clause]

_BOUNDS = ("start", "end")


def split(statement: Part) -> list[Part]:
    """Return a statement's recurrences, each with the times and the limits that go for all of them."""
    mark_exceptions(statement)
    if not (error := clash(statement)):
        return [statement]
    if not (parts := _fewest_parts(statement)) or not _share_times(parts):
        raise error
    _check_months_are_own(list(map(Clauses, parts)))
    _share_limits(parts)
    return parts


def stands_alone(part: Part) -> bool:
    """Tell whether these clauses name days or a frequency, as a schedule of their own would."""
    clauses = Clauses(part)
    has_days = any(not each.opens_with("IF") for each in clauses.all(*NAMED_DAYS))
    return has_days or any(each.opens_with("REPEATS") for each in clauses.all("frequency", "part"))


def with_clauses(part: Part, lent: Part) -> Part:
    copies = [replace(clause, link=None, shared=True) for clause in lent]
    return [*part, *copies] if lent and lent[0].is_limit else [*copies, *part]


def loans(parts: list[Part]) -> Iterator[tuple[int, Part]]:
    """Yield a part's index, with clauses of another part that could be meant for it too.

    In "mon 9am and fri 5pm in june", the last part may be lending "in june" to the first.
    """
    first, last = parts[0][0], [clause for clause in parts[-1] if not clause.is_limit][-1]
    trailing = [clause for clause in _trailing_limits(parts[-1]) if not clause.shared]
    for index, own in enumerate(map(Clauses, parts)):
        offered: list[Part] = []
        for earlier in parts[:index]:
            days = [clause for clause in earlier if not clause.is_limit and not clause.says_time]
            if not own.says_days:
                offered.append(days)
            elif not own.in_order[0].opens_with("REPEATS"):
                offered += [[_as_frame(clause)] for clause in days if clause.kind not in ("weekdays", "dates", "shift")]
        if index and first.kind in ("months", "window", "offsets") and not first.opens_with("REPEATS"):
            offered.append([first])
        if index < len(parts) - 1:
            offered += [[last]] * (last.kind != "times" and not (last.kind in NAMED_DAYS and own.says_days))
            offered += [[clause] for clause in trailing if clause.kind in _BOUNDS and not own.one("end")]
            offered += [[clause for clause in trailing if clause.excepted]] * (not own.excepted)
        for lent in filter(None, offered):
            if lent[0].excepted or lent[0].kind == "frequency" or not own.one(lent[0].kind):
                yield index, lent


def _as_frame(clause: Clause) -> Clause:
    return replace(clause, kind="frequency", value=Period("week", 2)) if clause.kind == "alternate_weekdays" else clause


def _fewest_parts(statement: Part) -> list[Part] | None:
    """Cut a statement at its links into the fewest recurrences, if there is just one way to."""
    ways: dict[int, list[list[Part]]] = {0: [[]]}
    in_reach = False
    for stop, clause in enumerate([*statement[1:], None], start=1):
        in_reach = in_reach or statement[stop - 1].excepted
        # After "except", only a clause such as "every hour" is sure to be no more of the exception.
        if clause and (not clause.link or clause.excepted or (in_reach and clause.kind != "frequency")):
            continue
        starts = [start for start in ways if not clash(statement[start:stop]) and stands_alone(statement[start:stop])]
        if options := [[*way, statement[start:stop]] for start in starts for way in ways[start]]:
            ways[stop] = [way for way in options if len(way) == min(map(len, options))][:2]
    found = ways.get(len(statement), [])
    return found[0] if len(found) == 1 else None


def _share_times(parts: list[Part]) -> bool:
    """Let the time of "every monday and the 1st at 9am" go for both, and tell whether every part is then whole."""
    bare = [part for part in parts if not Clauses(part).says_time]
    if not bare:
        return True
    whole = Clauses([clause for part in parts for clause in part if not clause.is_limit])
    times = [clause for clause in whole.in_order if clause.says_time]
    at_an_end = times in (whole.in_order[: len(times)], whole.in_order[-len(times) :])
    # In "1st & wed" the number may be counting wednesdays.
    numbers = [
        dates for dates in whole.all("dates") if not (dates.value.among or dates.value.months or dates.value.scope)
    ]
    if (
        not all(Clauses(part).one(*NAMED_DAYS) for part in parts)
        or not all(part[0].is_joined and not Clauses(earlier).excepted for earlier, part in pairwise(parts))
        or not all(dates.value.spans[0].words[0].after_the or dates.opens_with("ON") for dates in numbers)
        or not (at_an_end and len(parts) - len(bare) <= 1 and not whole.one("shift"))
    ):
        return False
    for part in bare:
        part[:0] = [replace(clause, link=None) if clause is times[0] else clause for clause in times]
    return True


def _check_months_are_own(parts: list[Clauses]) -> None:
    """Refuse "jan 1 at 9am and the 15th at 5pm", where the 15th may be january's."""
    dated = [(part, dates) for part in parts for dates in part.all("dates")[-1:]]
    if any(dates.value.months or (dates.value.scope and dates.value.scope.value != MONTHLY) for _, dates in dated):
        for part, dates in dated:
            says_how_often = dates.opens_with("EVERY") or len(part.frequencies) > len(part.steps)
            if not (dates.value.months or dates.value.scope or part.one("months") or says_how_often):
                raise dates.refused("doesn't say which month this is in", 'Name its month, or add "of the month".')


def _share_limits(parts: list[Part]) -> None:
    """Let bounds at either end of a union go for all of it, and exceptions too if a comma sets them off."""
    outer = [*takewhile(lambda clause: clause.is_limit, parts[0]), *_trailing_limits(parts[-1])]
    bounds = [clause for part in parts for clause in part if clause.kind in _BOUNDS]
    shared = bounds if all(clause in outer for clause in bounds) else []
    excepted = [clause for clause in outer if clause.excepted]
    if excepted and (excepted[0].link or excepted[0] is parts[0][0]):
        shared += excepted
    for part in parts:
        part[:] = with_clauses([clause for clause in part if clause not in shared], shared)


def _trailing_limits(part: Part) -> Part:
    return [*takewhile(lambda clause: clause.is_limit, part[::-1])][::-1]
