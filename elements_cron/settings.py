"""Settings: each is a keyword of `App` and `Cron`, or an environment variable. The keyword wins."""

import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Self, TypedDict

from starlette.datastructures import Secret
from starlette.requests import Request
from uvicorn.importer import ImportFromStringError, import_from_string

from elements_cron.errors import SetupError, near_names, refuse_unknown
from elements_cron.schedule import check_holidays, describe_duration, load_zone, parse_duration

Duration = float | timedelta | str
AdminAuth = Callable[[Request], object | Awaitable[object]]
Password = Callable[[], str | Awaitable[str]]
EMBEDDED = "embedded"
SWITCH = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(("false", "0", "no", "off"), False)
# Every pod is given such variables for each service, and one may well be called elements-worker.
_KUBERNETES_SERVICE = re.compile(r"_(SERVICE_HOST|PORT)(_|$)")


class Keywords(TypedDict, total=False):
    database_url: object  # Text, or a URL object such as pydantic's PostgresDsn.
    database_password: Password | None
    dev: bool | None
    schema: str | None
    tz: str | None
    holidays: str | None
    ticker: bool | None
    worker: bool | None
    serial: bool | None
    only: str | Iterable[str] | None
    migrate: bool | None
    pool_size: int | None
    lease: Duration | None
    poll_interval: Duration | None
    drain_timeout: Duration | None
    retention: Duration | None
    carry: Iterable[ContextVar[Any]] | None
    admin_token: str | None
    admin_auth: AdminAuth | None


@dataclass(frozen=True)
class Settings:
    database_url: str | None = field(default=None, repr=False)
    database_password: Password | None = None
    dev: bool = False
    schema: str = "elements"
    tz: str = "UTC"
    holidays: str | None = None
    ticker: bool = True
    worker: bool = False
    serial: bool = True
    only: tuple[str, ...] | None = None
    migrate: bool = True
    pool_size: int = 10
    lease: timedelta = timedelta(seconds=15)
    poll_interval: timedelta = timedelta(seconds=30)
    drain_timeout: timedelta = timedelta(seconds=8)
    retention: timedelta = timedelta(days=30)
    carry: tuple[ContextVar[Any], ...] = ()
    admin_token: str | None = field(default=None, repr=False)
    admin_auth: AdminAuth | None = None

    @classmethod
    def load(cls, keywords: Mapping[str, Any]) -> Self:
        values = read_keywords(keywords)
        _refuse_misspelt_variables()
        for name in _READERS.keys() - values.keys():
            if text := os.environ.get(_variable(name), "").strip():
                values[name] = _read(name, text, _variable(name))
        fallback = EMBEDDED if values.get("dev") else None
        values.setdefault("database_url", os.environ.get("DATABASE_URL", "").strip() or fallback)
        values.setdefault("worker", values.get("dev", False))
        return cls(**values)

    def at(self, database_url: object) -> Self:
        """With another database in place of the app's, whose password must not be sent there."""
        url = read_keywords({"database_url": database_url}).get("database_url")
        return self if url in (None, self.database_url) else replace(self, database_url=url, database_password=None)

    def allows(self, name: str) -> bool:
        """Whether the task or job of this name may run here."""
        return self.only is None or any(glob == name or fnmatchcase(name, glob) for glob in self.only)


def read_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    refuse_unknown("There is no setting called", keywords, _READERS)
    return {name: _read(name, value, name) for name, value in keywords.items() if value is not None}


def _refuse_misspelt_variables() -> None:
    for variable in sorted(os.environ):
        if (meant := _meant_by(variable)) and os.environ[variable].strip():
            raise SetupError(
                f"The environment variable {variable} is not a setting. Rename it to {meant}, or unset it."
            )


@cache
def _meant_by(variable: str) -> str | None:
    """The setting's variable that this one nearly is."""
    prefix, _, name = variable.lower().replace("_cron_", "_", 1).partition("_")
    if variable in map(_variable, _READERS) or _KUBERNETES_SERVICE.search(variable):
        return None
    if prefix == "elements":
        return next(map(_variable, near_names(name, _READERS)), None)
    # Stricter, since PAYMENTS_DATABASE_URL is somebody else's.
    return _variable(name) if name in _READERS and near_names(prefix, ["elements"], likeness=0.85) else None


def _variable(name: str) -> str:
    return f"ELEMENTS_{name.upper()}"


def _read(name: str, value: object, source: str) -> object:
    try:
        return _READERS[name](value)
    except (ValueError, ImportFromStringError) as error:
        raise SetupError(f"The setting {source} is wrong: {error}") from None


def _switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in SWITCH:
        raise ValueError(f'{value!r} is neither on nor off. Write "on" or "off" (True or False in Python).')
    return SWITCH[word]


def _secret(value: object) -> str | None:
    if not isinstance(value, str):
        raise ValueError(f"it is a {type(value).__name__}. Pass the text itself, as a str.")
    return value.strip() or None


def _url(value: Any) -> str | None:
    if hasattr(value, "get_secret_value"):  # pydantic's Secret, which may hold a URL object.
        value = value.get_secret_value()
    if hasattr(value, "render_as_string"):  # SQLAlchemy's URL, whose str() hides the password.
        value = value.render_as_string(hide_password=False)
    url = _secret(str(value) if hasattr(value, "scheme") or isinstance(value, Secret) else value)
    return EMBEDDED if url and url.lower() == EMBEDDED else url


def _schema(value: object) -> str:
    # In lower case, as Postgres reads an unquoted name. The limit leaves room for channels named after it.
    name = str(value).strip().lower()
    if not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,49}", name):
        raise ValueError(
            f"{value!r} can't name a schema. Use up to 50 letters, digits and underscores, "
            'starting with neither a digit nor "pg_", like "shop_cron".'
        )
    return name


def _globs(value: object) -> tuple[str, ...]:
    globs = value.split(",") if isinstance(value, str) else value
    if not isinstance(globs, Iterable):
        raise ValueError(f'{value!r} is not a list of names. Write it like "refresh*, Send*".')
    return tuple(str(glob).strip() for glob in globs)


def _count(value: object) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,3}", str(value).strip()):
        raise ValueError(f"{value!r} is not a whole number from 1 to 9999. Write one, like 10.")
    return int(str(value))


def _duration(least: float) -> Callable[[Any], timedelta]:
    def read(value: Duration) -> timedelta:
        if (duration := parse_duration(value)) < timedelta(seconds=least):
            raise ValueError(f"{value!r} is too short. Use {describe_duration(timedelta(seconds=least))} or more.")
        return duration

    return read


def _function(value: object) -> object:
    function = import_from_string(value)
    if not callable(function):
        raise ValueError('it is not a function. Pass one that takes the request, or "module:function".')
    return function


def _variables(value: object) -> tuple[ContextVar[Any], ...]:
    given = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
    variables: tuple[Any, ...] = (
        tuple(dict.fromkeys(map(import_from_string, given))) if isinstance(given, Iterable) else (None,)
    )
    if not all(isinstance(variable, ContextVar) for variable in variables):
        raise ValueError("it is not a list of ContextVars. Write it like carry=[request_id, tenant].")
    if len({variable.name for variable in variables}) < len(variables):
        raise ValueError("two of its variables have one name, and values are stored under that. Rename one.")
    return variables


def _password(value: object) -> object:
    with suppress(ValueError, ImportFromStringError):  # Their messages would quote what may be the password itself.
        return _function(value)
    raise ValueError(
        'it is not a function. Pass one, or "module:function". A password that never changes goes in the URL.'
    )


_READERS: dict[str, Callable[[Any], object]] = {
    "database_url": _url,
    "database_password": _password,
    "dev": _switch,
    "schema": _schema,
    "tz": lambda name: load_zone(name).key,
    "holidays": check_holidays,
    "ticker": _switch,
    "worker": _switch,
    "serial": _switch,
    "only": _globs,
    "migrate": _switch,
    "pool_size": _count,
    "lease": _duration(0.1),
    "poll_interval": _duration(0.01),
    "drain_timeout": _duration(0),
    "retention": _duration(0),
    "carry": _variables,
    "admin_token": _secret,
    "admin_auth": _function,
}
