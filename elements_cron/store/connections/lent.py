"""A connection that is lent to the user's code, and passes on nothing that the code leaves on its session.

It is cleared when it comes back. A pooler gives the backend to another client as soon as a transaction ends, so there
the clearing goes in the same message as the COMMIT or ROLLBACK.
"""

from typing import Any

import asyncpg

from elements_cron.store.connections.watched import WatchedConnection

# With the next two, this is DISCARD ALL but for the plans and asyncpg's own statements.
_RESET = "reset all; set session authorization default; reset role"
_DROP = "close all; unlisten *; discard temp"
# No rollback undoes these.
_RELEASE = """
    select pg_advisory_unlock_all(); discard sequences;
    do $$ declare statement text; begin
        for statement in select name from pg_prepared_statements where from_sql loop
            execute format('deallocate %I', statement);
        end loop;
    end $$
"""

# A pooler sets each client's name and zone, and may set more when it opens a backend. A reset would lose those.
_AS_IT_IS = """(
    select json_object_agg(name, setting) from (
        select name, setting from pg_settings where source = 'session' and name not like 'transaction%'
        union all select name, current_setting(name) from unnest(array['session_authorization', 'role']) name
    ) settings
)"""
_AS_IT_WAS = "nullif(current_setting('elements_cron.settings', true), '')"


def _reset_to(settings: str) -> str:
    return f"""
        do $$ declare settings json := {settings}; begin
            {_RESET};
            perform set_config(key, value, false) from json_each_text(settings);
            perform set_config('elements_cron.settings', settings::text, false);
        end $$
    """


_PUT_BACK = f"{_reset_to(_AS_IT_WAS)}; reset elements_cron.settings; {_DROP}"
# In a transaction of its own, since SET TRANSACTION must come before any query of the user's.
_BEFORE_BEGIN = f"begin; {_reset_to(_AS_IT_IS)}; commit"
# Deferred triggers fire first, while they have the user's settings.
_COMMIT = f"set constraints all immediate; {_PUT_BACK}; commit; {_RELEASE}"
_ROLLBACK = f"rollback; {_PUT_BACK}; {_RELEASE}"


class LentConnection(WatchedConnection):
    _lent = False  # Our own statements leave nothing, and pay for none of this.
    has_own_codecs = False

    def lend(self, to_user: bool) -> None:
        """A method, because the pool's proxy lets no attribute be set."""
        self._lent = to_user

    async def clear(self) -> None:
        if self._lent and not self.pooled:
            await self.execute(f"{_RESET}; {_DROP}; {_RELEASE}")

    async def execute(self, query: str, *args: Any, **options: Any) -> Any:
        """asyncpg begins and ends each transaction through this."""
        if self._lent and self.pooled:
            match query.rstrip("; ").upper(), self.is_in_transaction():
                case "COMMIT" | "END", True:
                    return await self._commit()
                case "ROLLBACK", True:
                    await super().execute(_ROLLBACK)
                    return "ROLLBACK"
                case words, False if words.startswith(("BEGIN", "START")):
                    query = f"{_BEFORE_BEGIN}; {query}"
        return await super().execute(query, *args, **options)

    async def set_type_codec(self, *args: Any, **options: Any) -> None:
        self.has_own_codecs = True
        await super().set_type_codec(*args, **options)

    async def set_builtin_type_codec(self, *args: Any, **options: Any) -> None:
        self.has_own_codecs = True
        await super().set_builtin_type_codec(*args, **options)

    async def _commit(self) -> str:
        try:
            await super().execute(_COMMIT)
        except asyncpg.PostgresError:
            if not self.is_closed() and self.is_in_transaction():
                await super().execute(_ROLLBACK)
            raise
        return "COMMIT"
