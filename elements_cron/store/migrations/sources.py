"""The SQL files: today's schema in `store/sql/`, and here the steps that lead to it from the previous release's."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

LATEST = 9

# A function keeps the plan that it made while its tables were still small, so that plan must be the one for
# large tables. Ruling out the others inflates costs, which would switch JIT on.
_BY_INDEX = (
    "set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off "
    "set enable_hashjoin = off set enable_mergejoin = off set jit = off"
)
_WAKE_EVERYONE = "perform pg_notify('{channel}_jobs', ''), pg_notify('{channel}_cron', '');"

_STORE = Path(__file__).parent.parent
_END_OF_STEP = re.compile(r"(?<=;)\n\s*\n")
_CONCURRENT_BUILD = re.compile(r"^create (?:unique )?index concurrently if not exists (\w+)", re.MULTILINE)


class Step(NamedTuple):
    """One transaction, or else the concurrent build of the index named in `builds`, which Postgres allows in none."""

    sql: str
    builds: str | None = None

    @property
    def in_transaction(self) -> str:
        return self.sql.replace(" index concurrently ", " index ")


def in_schema(query: str, schema: str) -> str:
    """`schema` has been checked by the settings, so it is safe in an identifier and in a literal."""
    return query.replace("{schema}", f'"{schema}"').replace("{channel}", schema)


def tables() -> str:
    return (_STORE / "sql" / "tables.sql").read_text("utf-8")


def functions() -> str:
    """With the views and triggers. The clock's file is first, as all use it, and the previous release's last."""
    names = {file.name for file in (_STORE / "sql").glob("*.sql")} - {"tables.sql"}
    ordered = sorted(names, key=lambda name: (name != "clock.sql", name == "previous_release.sql", name))
    return "\n".join((_STORE / "sql" / name).read_text("utf-8") for name in ordered).replace("{by_index}", _BY_INDEX)


@cache
def steps() -> list[Step]:
    """Tables grow, then every function changes at one instant, and then what only the old ones needed goes."""
    return [*_steps_in("tables"), Step(f"{functions()}\n{_WAKE_EVERYONE}"), *_steps_in("tidying")]


def _steps_in(part: str) -> list[Step]:
    file = _STORE / "migrations" / f"{LATEST:03}_{part}.sql"
    texts = _END_OF_STEP.split(file.read_text("utf-8").strip()) if file.is_file() else []
    return [Step(text, build[1] if (build := _CONCURRENT_BUILD.search(text)) else None) for text in texts]
