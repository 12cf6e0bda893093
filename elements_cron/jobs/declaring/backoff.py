"""How long to wait after a failed attempt."""

import inspect
import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from elements_cron.runtime.annotations import signature_of
from elements_cron.runtime.options import read_duration
from elements_cron.schedule import parse_duration
from elements_cron.settings import Duration

log = logging.getLogger("elements_cron")

BackoffOption = Duration | Sequence[Duration] | Callable[[int, Any], Duration]

_STOPS_DOUBLING = timedelta(hours=1)


@dataclass(frozen=True, slots=True, eq=False)  # A function of the user's may have no hash.
class Backoff:
    rule: timedelta | tuple[timedelta, ...] | Callable[[int, BaseException], Duration]

    def after(self, failures: int, error: BaseException) -> timedelta:
        if isinstance(self.rule, tuple):
            return self.rule[min(failures, len(self.rule)) - 1]
        if isinstance(self.rule, timedelta):
            doubled = self.rule.total_seconds() * 2.0 ** min(failures - 1, 64)
            longest = max(self.rule, _STOPS_DOUBLING).total_seconds()
            return timedelta(seconds=min(doubled, longest) * random.uniform(1, 1.25))
        try:
            return parse_duration(self.rule(failures, error))
        except Exception:
            log.exception("The backoff function %r gave no duration, so the default is used.", self.rule)
            return DEFAULT_BACKOFF.after(failures, error)


DEFAULT_BACKOFF = Backoff(timedelta(seconds=10))


def read_backoff(what: str, value: Any) -> Backoff:
    if callable(value):
        try:
            signature_of(value).bind(1, None)
        except TypeError:
            raise TypeError(f"{what} must take the attempt and the error: lambda attempt, error: ...") from None
        if inspect.iscoroutinefunction(value):
            raise TypeError(f"{what} is async, and nothing would await it. Make it a plain function.")
        return Backoff(value)
    if not isinstance(value, list | tuple):
        return Backoff(read_duration(what, value))
    if not value:
        raise ValueError(f'{what} is an empty list. Give it at least one duration, like ["10s", "1m"].')
    return Backoff(tuple(read_duration(what, each) for each in value))
