"""Which jobs somebody means, as given to `cron.jobs`, the admin page or the command line."""

from datetime import UTC, datetime, timedelta
from typing import TypedDict, Unpack

from elements_cron.errors import refuse_unknown
from elements_cron.jobs.declaring.registry import name_of
from elements_cron.runtime.moments import ago, read_moment
from elements_cron.store.jobs.phases import STATES
from elements_cron.store.jobs.search import LARGEST_ID, JobFilter
from elements_cron.store.session import Session, read_clock
from elements_cron.store.text import aware, checked

_LONGEST_TEXT = 1000


class SearchFilters(TypedDict, total=False):
    """`since` and `until` take an instant, a day, or a duration like "2h" for that long ago."""

    queue: str | None
    search: str | None
    error: str | None
    parent: int | None
    since: datetime | timedelta | str | None
    until: datetime | timedelta | str | None


class Filters(SearchFilters, total=False):
    key: str | None
    state: str | None
    before: int | None


async def read_filter(session: Session, name: object = None, **filters: Unpack[Filters]) -> JobFilter:
    refuse_unknown("Jobs have no filter", filters, Filters.__annotations__)
    search = filters.get("search")
    wanted = JobFilter(
        name=None if name is None else name_of(name),
        key=_text("The key", filters.get("key")),
        state=_state(filters.get("state")),
        parent=_id("parent=", filters.get("parent"), "Pass that of the job which gathered them.", least=1),
        queue=_text("The queue", filters.get("queue")),
        search=_text("The search", search.strip() if isinstance(search, str) else search),
        error=_text("The error", filters.get("error")),
        since=await _moment(session, "since", filters.get("since")),
        until=await _moment(session, "until", filters.get("until")),
        before=_id("before=", filters.get("before"), "Pass the last id of the previous page."),
    )
    if wanted.since and wanted.until and wanted.since > wanted.until:
        raise ValueError("since is later than until, so no job could match. Swap them.")
    return wanted


def _text(what: str, text: object) -> str | None:
    return None if text is None else checked(what, text, _LONGEST_TEXT)


def _state(state: object) -> str | None:
    if not isinstance(state, str | None):
        raise TypeError(f"state= takes one state, and got {state!r:.80}. Pass one of {', '.join(STATES)}.")
    if state is not None and (state := state.strip().lower()) not in STATES:
        raise ValueError(f"No job is ever {state!r:.80}. The states are {', '.join(STATES)}.")
    return state


def _id(what: str, job_id: int | None, advice: str, least: int = 0) -> int | None:
    if job_id is not None and (type(job_id) is not int or not least <= job_id <= LARGEST_ID):
        raise ValueError(f"{what} takes a job's id. {advice}")
    return job_id


async def _moment(session: Session, what: str, given: datetime | timedelta | str | None) -> datetime | None:
    if isinstance(given, str):
        return read_moment(what, given, await read_clock(session), is_end=what == "until")
    if isinstance(given, timedelta):
        return ago(await read_clock(session), given)
    return None if given is None else aware(what, given).astimezone(UTC)
