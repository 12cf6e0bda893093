from datetime import timedelta

import pydantic
import pytest
import sqlalchemy
from starlette import datastructures

from elements_cron import App, SetupError
from elements_cron.settings import Settings


def test_the_keyword_wins_over_the_variable_which_wins_over_the_default(monkeypatch):
    monkeypatch.setenv("ELEMENTS_LEASE", "90s")
    monkeypatch.setenv("ELEMENTS_POOL_SIZE", "3")
    monkeypatch.setenv("DATABASE_URL", "postgres://general")
    settings = Settings.load({"pool_size": 5, "lease": None})
    assert (settings.pool_size, settings.lease, settings.tz) == (5, timedelta(seconds=90), "UTC")
    assert settings.database_url == "postgres://general"
    monkeypatch.setenv("ELEMENTS_DATABASE_URL", "postgres://own")
    assert Settings.load({}).database_url == "postgres://own"


def test_dev_brings_a_database_and_a_worker_unless_told_otherwise(monkeypatch):
    assert (Settings.load({"dev": True}).database_url, Settings.load({"dev": True}).worker) == ("embedded", True)
    monkeypatch.setenv("ELEMENTS_WORKER", "off")
    monkeypatch.setenv("DATABASE_URL", "postgres://real")
    settings = Settings.load({"dev": True})
    assert (settings.database_url, settings.worker) == ("postgres://real", False)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("dev", " True ", True),
        ("ticker", "OFF", False),
        ("serial", "0", False),
        ("tz", "europe/berlin", "Europe/Berlin"),
        ("holidays", " de-by", "DE-BY"),
        ("only", "a*, b c", ("a*", "b c")),
        ("retention", "7 Days", timedelta(days=7)),
        ("poll_interval", "0.5", timedelta(seconds=0.5)),
        ("database_url", "Embedded", "embedded"),
        ("admin_token", "", None),
        ("admin_auth", "builtins:bool", bool),
    ],
)
def test_variables_are_read_as_people_type_them(monkeypatch, name, text, value):
    monkeypatch.setenv(f"ELEMENTS_{name.upper()}", text)
    assert getattr(Settings.load({}), name) == value


@pytest.mark.parametrize(
    ("name", "text", "repair"),
    [
        ("dev", "maybe", '"on" or "off"'),
        ("tz", "EST", "America/New_York"),
        ("schema", 'x"; drop', "letters, digits and underscores"),
        ("holidays", "Atlantis", "Atlantis"),
        ("pool_size", "0", "from 1"),
        ("lease", "0", "too short"),
        ("lease", "soon", "soon"),
        ("admin_auth", "nowhere:nothing", "nowhere"),
    ],
)
def test_a_bad_variable_is_named_with_its_repair(monkeypatch, name, text, repair):
    monkeypatch.setenv(f"ELEMENTS_{name.upper()}", text)
    with pytest.raises(SetupError, match=f"(?s)ELEMENTS_{name.upper()}.*{repair}"):
        Settings.load({})


def test_a_misspelt_keyword_fails():
    with pytest.raises(TypeError, match="Did you mean 'database_url'"):
        App(databse_url="x")


@pytest.mark.parametrize(
    ("variable", "meant"),
    [
        ("ELEMENTS_ONLLY", "ELEMENTS_ONLY"),
        ("ELEMENTS_WORKERS", "ELEMENTS_WORKER"),
        ("ELEMENTS_DB_URL", "ELEMENTS_DATABASE_URL"),
        ("ELEMENTS_CRON_TZ", "ELEMENTS_TZ"),
        ("ELEMENT_ONLY", "ELEMENTS_ONLY"),
        ("elements_only", "ELEMENTS_ONLY"),
    ],
)
async def test_a_near_miss_of_a_variable_fails_start_up(monkeypatch, variable, meant):
    monkeypatch.setenv(variable, "hunter2")
    with pytest.raises(SetupError, match=f"{variable} is not a setting. Rename it to {meant}, or unset it.$"):
        await App().cron.connect().__aenter__()


def test_the_variables_of_other_programs_are_left_alone(monkeypatch):
    kubernetes = ["ELEMENTS_WORKER_PORT", "ELEMENTS_WORKER_SERVICE_HOST", "ELEMENTS_DEV_PORT_80_TCP"]
    for variable in ("ELEMENTS_APP", "ELEMENTS_COLOUR", "PAYMENTS_DATABASE_URL", "EVENTS_SCHEMA", *kubernetes):
        monkeypatch.setenv(variable, "x")
    assert Settings.load({}) == Settings()


def test_secrets_stay_out_of_the_repr():
    assert "hunter2" not in repr(Settings.load({"database_url": "postgres://a:hunter2@b", "admin_token": "hunter2"}))


@pytest.mark.parametrize(
    "wrap",
    [
        pydantic.PostgresDsn,
        pydantic.AnyUrl,
        pydantic.SecretStr,
        lambda url: pydantic.Secret[pydantic.PostgresDsn](pydantic.PostgresDsn(url)),
        sqlalchemy.make_url,
        datastructures.URL,
        datastructures.Secret,
    ],
)
def test_a_url_object_is_taken_with_its_password(wrap):
    url = "postgresql+asyncpg://app:hunter%402@db:5432/crm?sslmode=require"
    assert Settings.load({"database_url": wrap(url)}).database_url == url
