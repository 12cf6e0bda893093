"""The SQL files: today's schema in `store/sql/`, and here the numbered steps that lead to it from older ones."""

from pathlib import Path
from typing import NamedTuple

LATEST = 10
OLDEST = 8
# A condition for each statement that claims work. It raises once a newer release has migrated.
IS_CURRENT = f"(select {{schema}}.check_version({LATEST}))"

# A function keeps the plan that it made while its tables were still small, so that plan must be the one for
# large tables. Ruling out the others inflates costs, which would switch JIT on.
_BY_INDEX = (
    "set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off "
    "set enable_hashjoin = off set enable_mergejoin = off set jit = off"
)

STEPS = Path(__file__).parent
_TODAY = STEPS.parent / "sql"


class Step(NamedTuple):
    """The file `010_ticks.sql` is a step to version 10. Only one named so may lock a table that ticks use."""

    version: int
    holds_up_ticks: bool
    sql: str


def in_schema(query: str, schema: str) -> str:
    """`schema` has been checked by the settings, so it is safe in an identifier and in a literal."""
    return query.replace("{schema}", f'"{schema}"').replace("{channel}", schema)


def tables() -> str:
    return (_TODAY / "tables.sql").read_text("utf-8")


def functions() -> str:
    """The SQL that makes today's functions, types and views."""
    files = sorted(file for file in _TODAY.glob("*.sql") if file.name != "tables.sql")
    return "\n".join(file.read_text("utf-8") for file in files).replace("{by_index}", _BY_INDEX)


def steps() -> list[Step]:
    files = sorted(STEPS.glob("*.sql"))
    return [Step(int(file.name[:3]), file.stem.endswith("_ticks"), file.read_text("utf-8")) for file in files]
