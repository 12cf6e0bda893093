"""Finding the unfinished jobs of classes like `Publish[Mail]`."""

import json
from typing import Any

from elements_cron.store.session import Session, fetch

_SPELLINGS = """
    select name, (select (fields -> $key::text)::text from {schema}.jobs where id = j.id) from (
        select id, name from {schema}.jobs_first_unfinished
        union all select id, name from {schema}.jobs where phase in ('running', 'stopping')
    ) j where name ~ '](\\.on_failure)?$' and name <> all($known::text[])
"""


async def spellings(session: Session, key: str, known: list[str]) -> list[tuple[str, Any]]:
    """For each such name besides the known ones, what one of its jobs has in the field `key`."""
    return [(name, json.loads(text or "null")) for name, text in await fetch(session, _SPELLINGS, key=key, known=known)]
