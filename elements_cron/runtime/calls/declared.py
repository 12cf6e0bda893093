"""Which app a job is meant for when none is running, as in a WSGI process or a management command."""

import os
from collections.abc import Collection, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from elements_cron.runtime.calls.given import GivenSession
from elements_cron.runtime.runtime import Runtime
from elements_cron.settings import Settings
from elements_cron.store.session import has_schema

_DECIDING = ("schema", "tz", "holidays", "carry")
_DECLARED: list[dict[str, Any]] = []


def declare(keywords: Mapping[str, Any]) -> None:
    """Called for each `Cron` that is made."""
    if (deciding := {name: keywords.get(name) for name in _DECIDING}) not in _DECLARED:
        _DECLARED.append(deciding)


def deciding(runtime: Runtime) -> dict[str, Any]:
    # The harness has a schema of its own.
    return {name: getattr(runtime.settings, name) for name in _DECIDING} | {"schema": runtime.database.schema}


def declare_only(keywords: Mapping[str, Any]) -> None:
    """In a job's child process, whose worker knows which app is meant."""
    _DECLARED.clear()
    declare(keywords)


def carried_in_child() -> tuple[ContextVar[Any], ...]:
    return tuple(_DECLARED[0]["carry"] or ())


class DeclaredSession:
    """On this connection, in the schema of the app that this process has declared."""

    def __init__(self, connection: object) -> None:
        self._connection = connection

    async def fetch(self, template: str, /, *args: object) -> list[Any]:
        settings = await settings_on(self._connection)
        return await GivenSession(settings.schema, self._connection).fetch(template, *args)


async def settings_on(connection: object, *, needs: Collection[str] = ()) -> Settings:
    """The settings of the app that this process has declared, else the environment's.

    Where there are several, they must agree on the schema, and on the other settings that the caller `needs`.
    """
    if "tz" in needs and not _DECLARED and not os.environ.get("ELEMENTS_TZ"):
        raise RuntimeError(
            "repeat= is read in the app's time zone, and this process has made no app. "
            "Import the module that makes it, or pass tz=."
        )
    apps = [Settings.load(keywords) for keywords in _DECLARED or [{}]]
    if len({app.schema for app in apps}) > 1:
        apps = [app for app in apps if await has_schema(GivenSession(app.schema, connection))] or apps[:1]
    for name in ("schema", *needs):
        if len(values := sorted({str(getattr(app, name)) for app in apps})) > 1:
            raise RuntimeError(
                f"This process has apps whose {name} differs ({', '.join(values)}), and the job could be meant for "
                "any. Schedule it inside `with cron.connect():` of the one that you mean."
            )
    carried = dict.fromkeys(variable for app in apps for variable in app.carry)
    return replace(apps[0], carry=tuple(carried))
