"""Finding jobs, newest first, with no index that an enqueue would have to pay for.

A name, a state, a key or a parent leads straight to its jobs. The other filters are tried on those, a stretch at a
time, so that no statement is long and the search can stop wherever its time is up.
"""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from elements_cron.store.session import Session, fetch
from elements_cron.store.text import storable

LARGEST_ID = 2**63 - 1
FINISHED = ("succeeded", "failed", "cancelled")

# The numbers of the job `j`'s unresolved turns that match a filter.
MATCHING_TURNS = """(
    select number from {schema}.jobs_unresolved_turns t
    where t.job_id = j.id and ($error::text is null or {schema}.error_kind(t.error) = $error)
      and t.finished_at between coalesce($since::timestamptz, '-infinity') and coalesce($until::timestamptz, 'infinity')
    order by number
)"""

_SHORTEST_STRETCH = 500
_SECONDS_A_STRETCH = 0.15


@dataclass(frozen=True)
class JobFilter:
    """`error` is a value of the SQL function `error_kind`. The times apply to a job's end, or else to its enqueue.

    With `error` or `turns`, a job also matches if one of its unresolved turns has that error and those times.
    """

    name: str | None = None
    key: str | None = None
    state: str | None = None
    parent: int | None = None
    queue: str | None = None
    search: str | None = None
    error: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    before: int | None = None
    turns: bool = False


class Found(NamedTuple):
    """If the time ran out first, `stopped_at` is the id to go on from."""

    ids: list[int]
    looked_at: int
    stopped_at: int | None = None


async def find(session: Session, wanted: JobFilter, limit: int, seconds: float = float("inf")) -> Found:
    if not (tests := _tests(wanted)):
        rows = await fetch(session, _candidates(wanted), **_values(wanted), most=limit)
        return Found([row["id"] for row in rows], len(rows))
    # Most jobs succeed, so one walk through all of them beats merging the successes of each class.
    leads = replace(wanted, state=None) if wanted.state == "succeeded" and not wanted.name else wanted
    narrowed = leads.name or leads.state or leads.key or leads.parent
    within = "= any(array(select id from stretch))" if narrowed else "between (select min(id) from stretch) and $last"
    query = f"""
        with stretch as materialized ({_candidates(leads)})
        select count(*) as size, min(id) as lowest, array(
            select id from {{schema}}.jobs j where id {within} and {tests.replace("{within}", within)}
            order by id desc limit $wanted::integer) as ids
        from stretch
    """
    ids: list[int] = []
    deadline, length, looked_at = time.monotonic() + seconds, _SHORTEST_STRETCH, 0
    while True:
        began = time.monotonic()
        [stretch] = await fetch(session, query, **_values(wanted), most=length, wanted=limit - len(ids))
        ids, looked_at = ids + list(stretch["ids"]), looked_at + stretch["size"]
        if len(ids) == limit or stretch["size"] < length:
            return Found(ids, looked_at)
        if time.monotonic() > deadline:
            return Found(ids, looked_at, stretch["lowest"])
        wanted = replace(wanted, before=stretch["lowest"])
        growth = min(4, _SECONDS_A_STRETCH / max(time.monotonic() - began, 0.001))
        length = max(_SHORTEST_STRETCH, int(length * growth))


async def named_by(session: Session, text: str, limit: int) -> list[int]:
    """The jobs whose id, key or idempotency key is exactly this. They are found at once, however old."""
    query = """
        select id from {schema}.jobs
        where id = $id::bigint or idempotency_key = $text::text
           or (key = $text::text and (finished_at is null or finished_at is not null))
        order by id + 0 desc limit $most::integer
    """
    return [row["id"] for row in await fetch(session, query, id=_as_id(text), text=_unquoted(text), most=limit)]


async def class_names(session: Session) -> set[str]:
    """Those that have stored jobs, a pause or a worker."""
    sources = [
        *(names_in(state) for state in FINISHED),
        "select name from {schema}.jobs_first_unfinished",
        "select name from {schema}.jobs where phase = 'running'",
        "select name from {schema}.job_pauses",
        "select unnest(job_names) from {schema}.processes",
    ]
    return {row["name"] for row in await session.fetch(" union ".join(f"({source})" for source in sources))}


def names_in(state: str) -> str:
    """The classes that have finished jobs in this state. It hops from name to name along an index."""
    first = f"select name from {{schema}}.jobs where state = '{state}' and finished_at is not null"
    return f"""
        with recursive names as (
            ({first} order by name limit 1)
            union all
            select ({first} and name > names.name order by name limit 1) from names where name is not null
        )
        select name from names where name is not null
    """


def newest_finished(state: str, names: str, columns: str, last: str, most: str) -> str:
    """SQL for each class's newest finished jobs. With `name =`, the planner may walk the whole table by id instead."""
    return f"""
        select newest.* from ({names}) class, lateral (
            select {columns} from {{schema}}.jobs
            where state = '{state}' and finished_at is not null
              and name >= class.name and (name, id) <= (class.name, {last})
            order by name desc, id desc limit {most}
        ) newest
    """


def _candidates(wanted: JobFilter) -> str:
    """The ids of the `$most` newest jobs that pass the filters which an index serves."""
    name = "name = $name::text" if wanted.name else "true"
    state = f"state = '{wanted.state}'" if wanted.state else "true"
    where = f"id <= $last::bigint and {name} and {state}"
    newest = "order by id desc limit $most::integer"
    if wanted.parent:
        key = "key = $key::text" if wanted.key else "true"
        return f"""
            select id from {{schema}}.jobs where parent_id between $parent::bigint and $parent and {key} and {where}
            order by parent_id desc, id desc limit $most::integer
        """
    if wanted.key:  # Each index covers either unfinished jobs or finished ones, and is used only if the query says so.
        keyed = "key = $key::text and (finished_at is null or finished_at is not null)"
        return f"select id from (select id from {{schema}}.jobs where {keyed} and {where} offset 0) j {newest}"
    if not (wanted.name or wanted.state):
        return f"select id from {{schema}}.jobs where {where} {newest}"
    names = "select $name::text as name" if wanted.name else None
    parts = [
        newest_finished(ending, names or names_in(ending), "id", "$last::bigint", "$most::integer")
        for ending in FINISHED
        if wanted.state in (None, ending)
    ]
    if wanted.state in (None, "running"):
        running = "select id, name, state from {schema}.jobs where phase = 'running' order by token offset 0"
        parts.append(f"select id from ({running}) running where {where}")
    if wanted.state in (None, "pending", "waiting"):
        # Their index is not in the order of ids. So unless the newest jobs hold enough of them, they are sorted.
        parts.append(f"""
            with recent as materialized (
                select id from (
                    select id, name, state from {{schema}}.jobs where id <= $last::bigint
                    order by id desc limit 4 * $most::integer + 500
                ) j where state in ('pending', 'waiting') and {where} {newest}
            ), size as (select count(*) = $most::integer as enough from recent)
            select id from recent where (select enough from size)
            union all
            select id from (
                select id from {{schema}}.jobs where state in ('pending', 'waiting') and {name} and {state}
                order by name, partition_key, least_version, run_at offset 0
            ) j where not (select enough from size) and id <= $last::bigint
        """)
    return f"select id from ({' union all '.join(f'({part})' for part in parts)}) found {newest}"


# The first test is cheap, and leaves few rows for the others, which pass over the names of fields.
_HAS_TEXT = """(
    strpos(lower(concat(name, key, idempotency_key, fields, replacement -> 'fields', error, reason) collate "C"),
           $hint::text) > 0
    and (name ~ $pattern::text or key ~ $pattern or idempotency_key ~ $pattern or error ~ $pattern
         or reason ~ $pattern or exists (
        select from jsonb_path_query(coalesce(replacement -> 'fields', fields), 'strict $.**') part
        where jsonb_typeof(part) not in ('object', 'array') and part #>> '{}' ~ $pattern))
    or id = $id::bigint
    or ($copied::text is not null and exists (
        select from jsonb_path_query(coalesce(replacement -> 'fields', fields), 'strict $.**') part
        where part @> $copied::jsonb))
    or (state = 'waiting' and id in (
        select job_id from {schema}.job_timers where job_id {within} and spec ->> 'reason' ~ $pattern))
    or id in (select job_id from {schema}.job_errors
              where job_id {within} and strpos(lower(error collate "C"), $hint) > 0 and error ~ $pattern)
)"""


def _tests(wanted: JobFilter) -> str:
    of_ending = {
        "coalesce(finished_at, created_at) >= $since::timestamptz": wanted.since,
        "coalesce(finished_at, created_at) <= $until::timestamptz": wanted.until,
        "{schema}.error_kind(error) = $error::text": wanted.error,
    }
    ending = " and ".join(test for test, value in of_ending.items() if value is not None)
    if ending and (wanted.error or wanted.turns):
        ending = f"({ending} or (state <> 'cancelled' and exists {MATCHING_TURNS}))"
    tests = {"queue = $queue::text": wanted.queue, ending: ending or None, _HAS_TEXT: wanted.search}
    given = [test for test, value in tests.items() if value is not None]
    return " and ".join([f"state = '{wanted.state}'", *given] if given and wanted.state else given)


def _values(wanted: JobFilter) -> dict[str, object]:
    search = wanted.search or ""
    text = _unquoted(search)
    # Postgres folds case by the database's locale, and "C" knows only ASCII. So both cases are spelt out.
    pattern = "".join(f"(?:{'|'.join(map(re.escape, sorted({c, c.lower(), c.upper()})))})" for c in text)
    return vars(wanted) | {
        "last": LARGEST_ID if wanted.before is None else wanted.before - 1,
        "id": _as_id(search),
        "copied": _copied_fields(search),
        "pattern": pattern if text == search else f"^{pattern}$",
        "hint": max(re.split(r'[^ -~]|["\\]', text), key=len).lower(),  # Its longest part that JSON does not escape.
    }


def _copied_fields(search: str) -> str | None:
    """Names with their values, as a job's page shows them: `"customer": "ACME",` or the whole object."""
    with suppress(ValueError, RecursionError):
        if fields := json.loads(search if search.startswith("{") else "{" + search.rstrip(",") + "}"):
            text = json.dumps(fields, ensure_ascii=False, allow_nan=False)
            return text if storable(text) == text and "\\u0000" not in text else None
    return None


def _unquoted(search: str) -> str:
    return search[1:-1] if re.fullmatch(r'".+"', search, re.DOTALL) else search


def _as_id(search: str) -> int:
    digits = re.fullmatch(r"#?([0-9]{1,18})", _unquoted(search))
    return int(digits[1]) if digits else 0
