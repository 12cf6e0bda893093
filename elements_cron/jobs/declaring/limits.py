"""`Limit`: how many jobs may run at once, or start in a window of time, across all workers."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta

from elements_cron.schedule import ScheduleError, describe_duration, parse_duration
from elements_cron.store.text import checked

_MOST = 1_000_000
_RATE = re.compile(r"\s*(\d{1,3}(?:[,_]\d{3}){1,2}|\d{1,9})\s*(?:/|\b(?:per|an?|every)\b)\s*(\S.{0,60})", re.IGNORECASE)

Rule = dict[str, object]


@dataclass(frozen=True, slots=True, kw_only=True)
class Limit:
    """`per` names the field whose every value gets a limit of its own. `name` shares a limit between classes.

    With `ordered`, a job keeps its place through its retries and waits, so jobs finish in the order of their enqueues.
    """

    concurrency: int | None = None
    rate: str | None = None
    per: str | None = None
    name: str | None = None
    ordered: bool = False

    def __post_init__(self) -> None:
        if self.concurrency is None and self.rate is None:
            raise ValueError('This Limit limits nothing. Give it concurrency=1, or rate="10/s", or both.')
        if self.concurrency is not None and (type(self.concurrency) is not int or not 1 <= self.concurrency <= _MOST):
            raise ValueError(f"A Limit's concurrency is {self.concurrency!r}. Give a whole number from 1 to {_MOST:,}.")
        if self.per is not None and not isinstance(self.per, str):
            raise TypeError(f'A Limit\'s per is {self.per!r:.80}. Give the name of one field, like per="tenant_id".')
        if self.ordered is not False and (self.ordered is not True or self.concurrency != 1):
            raise ValueError("An order holds only for one job at a time. Write Limit(concurrency=1, ordered=True).")
        if self.name is not None:
            checked("A Limit's name", self.name)
        if self.rate is not None:
            _read_rate(self.rate)


def terms_of(limit: Limit) -> object:
    """What classes that share a limit must agree on. Each may have its own name for the `per` field."""
    return limit.concurrency, limit.rate and _read_rate(limit.rate), limit.per is None, limit.ordered


def rules_of(limits: tuple[Limit, ...], job_name: str) -> list[Rule]:
    """The limits in the form that store/sql/job_limits.sql takes. Buckets' names are stored, so never change them."""
    rules: list[Rule] = []
    for limit in limits:
        owner = ["limit", limit.name] if limit.name else ["job", job_name, limit.per]
        scope = f" for each {limit.per}" * bool(limit.per) + f" ({limit.name})" * bool(limit.name)
        terms: Rule = {key: value for key, value in (("per", limit.per), ("shared", bool(limit.name))) if value}
        if most := limit.concurrency:
            rule = {"bucket": json.dumps(owner), "most": most, "words": f"{most:,} at a time{scope}"} | terms
            rules.append(rule | {"ordered": True} if limit.ordered else rule)
        if limit.rate:
            most, window = _read_rate(limit.rate)
            words, seconds = f"{most:,} in {describe_duration(window)}{scope}", window.total_seconds()
            rules.append(
                {"bucket": json.dumps([*owner, seconds]), "most": most, "seconds": seconds, "words": words} | terms
            )
    return rules


def _read_rate(rate: object) -> tuple[int, timedelta]:
    advice = 'Write how many may start and in what time, like "10/s" or "500/1h".'
    if not (match := _RATE.fullmatch(rate) if isinstance(rate, str) else None):
        raise ValueError(f"A Limit's rate is {rate!r:.80}. {advice}")
    most = int(match[1].replace(",", ""))
    try:
        window = parse_duration(f"1 {match[2]}" if match[2][0].isalpha() else match[2])
    except ScheduleError:
        raise ValueError(f"A Limit's rate is {rate!r}, and {match[2]!r} is no length of time. {advice}") from None
    if not 1 <= most <= _MOST or not window:
        raise ValueError(f"A Limit's rate is {rate!r}. Allow from 1 to {_MOST:,} starts, in a time longer than zero.")
    return most, window
