"""Reads a whole date that is neither a bound nor an exception, and so is the one day on which to run."""

from ...values.recurrences import OnDate, on_date
from ..clauses import Clause, Clauses
from .times import read_times_of_day

_BESIDE_A_DATE = ("times", "part", "zone")


def read_single_date(clauses: Clauses, dates: Clause) -> OnDate:
    (first, last), *others = dates.value
    if others:
        repair = f'Give each its time, with ";" between them: "{first} 09:00; {others[0][0]} 09:00".'
        raise dates.refused("lists several dates", repair)
    if first < last:
        raise dates.refused("doesn't say what these dates are", f'Write "starting {first} until {last}".')
    if any(each.excepted or each.kind not in _BESIDE_A_DATE for each in clauses.in_order if each is not dates):
        repair = f'For one run, write just "{first} 09:00". To repeat from that day on, write "starting {first}".'
        raise dates.refused("has a single date beside words that repeat", repair)
    if not clauses.says_time:
        raise dates.refused("names a date but no time", f'Add the time of its one run, as in "{first} 09:00".')
    return on_date(first, read_times_of_day(clauses))
