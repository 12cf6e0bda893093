import ssl
import traceback
from urllib.parse import quote

import asyncpg
import certifi
import psycopg
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import conninfo_to_dict

from elements_cron import Cron, SetupError, sql
from elements_cron.store.connections.url import DatabaseUrl
from tests.support.postgres import Cluster, folder_in_memory

PLAIN = "postgresql://app:hunter2@db.example:5432/crm"


@pytest.mark.parametrize(
    ("text", "dsn"),
    [
        (PLAIN, PLAIN),
        (PLAIN.replace("postgresql", "postgres"), PLAIN),
        (PLAIN.replace("postgresql", "postgresql+asyncpg"), PLAIN),
        (PLAIN.replace("postgresql", "PostgreSQL+psycopg"), PLAIN),
        (f' "{PLAIN}"\n', PLAIN),
        (f"'{PLAIN}'", PLAIN),
        (f"{PLAIN}?", PLAIN),
        (f"{PLAIN}?requiressl=1&channel_binding=prefer", f"{PLAIN}?sslmode=require"),
        (f"{PLAIN}?ssl=true", f"{PLAIN}?sslmode=require"),
        (f"{PLAIN}?ssl=require", f"{PLAIN}?sslmode=require"),
        (f"{PLAIN}?ssl=false", f"{PLAIN}?sslmode=disable"),
        (f"{PLAIN}?sslmode=no-verify", f"{PLAIN}?sslmode=require"),
        (f"{PLAIN}?ssl=true&sslmode=verify-ca", f"{PLAIN}?sslmode=verify-ca"),
        (f"{PLAIN}?schema=public&connection_limit=1&pool_timeout=0&supa=base-pooler.x", PLAIN),
        (f"{PLAIN}?options=endpoint%3Dep-1", f"{PLAIN}?options=endpoint%3Dep-1"),
        ("postgres://app:a[b]:c 100%@db/crm", "postgresql://app:a%5Bb%5D%3Ac%20100%25@db/crm"),
        ("postgres://app@[::1]:5433,other/crm", "postgresql://app@[::1]:5433,other/crm"),
        ("postgres://db/crm?port=6432&user=me@corp", "postgresql://me%40corp@db:6432/crm"),
        ("postgres:///crm?host=/run/my db", "postgresql:///crm?host=/run/my%20db"),
        ("postgres://app@localhost:5433/crm?host=/run/db", "postgresql://app@/crm?host=/run/db&port=5433"),
        ("postgres://%2Frun%2Fdb/crm", "postgresql:///crm?host=/run/db"),
        ("postgres://app:old@db/old?password=a+b&dbname=crm", "postgresql://app:a%2Bb@db/crm"),
        ("postgresql+asyncpg://db/crm?password=a+b", "postgresql://:a%20b@db/crm"),
        ("postgres://db?options=-c+a%3D1+-c+b%3DGMT+5", "postgresql://db?options=-c%20a%3D1%20-c%20b%3DGMT%2B5"),
    ],
)
def test_rewrites_what_hosts_hand_out(text, dsn):
    assert DatabaseUrl.parse(text).dsn == dsn


@pytest.mark.parametrize(("query", "pooled"), [("", False), ("pgbouncer=true", True), ("pgbouncer=0", False)])
def test_pgbouncer_is_noted_and_not_passed_on(query, pooled):
    url = DatabaseUrl.parse(f"{PLAIN}?{query}")
    assert (url.dsn, url.pooled) == (PLAIN, pooled)


@pytest.mark.parametrize(
    "query",
    [
        "sslrootcert=system",
        "sslrootcert=system&sslmode=require",
        "sslaccept=strict",
        "sslmode=require&channel_binding=require",
    ],
)
def test_system_certificates_are_named_by_their_file(query, monkeypatch):
    bundle = certifi.where()
    monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(bundle))
    dsn = DatabaseUrl.parse(f"{PLAIN}?{query}").dsn
    assert "sslmode=verify-full" in dsn
    assert f"sslrootcert={quote(bundle)}" in dsn


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://a:5432,b:5433/crm",
        "postgresql://a,b/crm?port=5432,5433",
        "postgresql://a,b:5433/crm",
        "postgresql://a:1,b:2/crm?port=6432",
        "postgresql://old:6432/crm?host=a,b",
        "postgresql:///crm?host=a,::1,/run/db&port=1,2,3",
        "postgresql://[::1]:5433,%2Frun%2Fdb/crm",
        "postgresql:///crm?host=a:5432&host=b:5433",
        "postgresql:///crm?host=a&host=b:5433",
    ],
)
def test_hosts_are_read_as_libpq_and_sqlalchemy_read_them(text):
    if text.count("host=") > 1:
        url = sqlalchemy.make_url(text.replace("postgresql", "postgresql+psycopg"))
        _, theirs = url.get_dialect()().create_connect_args(url)
    else:
        theirs = conninfo_to_dict(text)
    hosts, ports = theirs["host"].split(","), [int(port) if port else None for port in theirs["port"].split(",")]
    assert list(DatabaseUrl.parse(text).addresses) == list(zip(hosts, ports * len(hosts), strict=False))


@pytest.mark.parametrize(
    ("parameter", "variable", "value"),
    [
        ("gssencmode", "PGGSSENCMODE", "require"),
        ("require_auth", "PGREQUIREAUTH", "scram-sha-256"),
        ("requirepeer", "PGREQUIREPEER", "postgres"),
        ("sslcertmode", "PGSSLCERTMODE", "require"),
        ("sslcrldir", "PGSSLCRLDIR", "/etc/revoked"),
    ],
)
def test_a_demand_that_cannot_be_met_is_refused_wherever_it_is_made(parameter, variable, value, services, monkeypatch):
    services(f"[strict]\n{parameter}={value}")
    for query in (f"{parameter}={value}", "service=strict", ""):
        if not query:
            monkeypatch.setenv(variable, value)
        with pytest.raises(SetupError, match=f"{parameter}.*{variable}"):
            DatabaseUrl.parse(f"{PLAIN}?{query}")


@pytest.fixture
def services(tmp_path, monkeypatch):
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    return (tmp_path / "services").write_text


async def test_a_service_and_the_variables_are_read_as_libpq_reads_them(cluster, database_url, services, monkeypatch):
    services(f"""
        # Indented, with a repeated name and a percent sign.
        [other]
        dbname=nowhere
        [prod]
        host=127.0.0.1
        port={cluster.port}
        user=postgres
        password={cluster.password}
        dbname={database_url.rpartition("/")[2]}
        dbname=second
        options=-c app.share=50%
    """)
    query = "select current_database(), current_setting('app.share'), current_setting('timezone')"
    elsewhere = {"PGHOST": "/nowhere", "PGPORT": "1", "PGDATABASE": "nowhere", "PGUSER": "nobody"}
    for url, variables in [
        (database_url, {"PGOPTIONS": "-c app.share=none", "PGTZ": "Asia/Tokyo", **elsewhere}),
        ("postgresql://?service=prod", {"PGSERVICE": "other"}),
        ("postgresql://", {"PGSERVICE": "prod"}),
        ("postgresql://127.0.0.1/postgres?options=-capp.share%3Dall", {}),
    ]:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        async with Cron(database_url=url, schema="served").connect():
            with psycopg.connect(url) as libpq:
                assert await sql(query) == libpq.execute(query).fetchall(), url
            await sql("drop schema served cascade")


@pytest.mark.parametrize(
    ("query", "repair"),
    [("service=prodd", "no service \"prodd\".*Did you mean 'prod'"), ("service=prod", "line that is no parameter")],
)
def test_a_service_that_is_unknown_or_broken_is_refused(services, query, repair):
    services("[prod]\npassword hunter2")
    with pytest.raises(SetupError, match=repair) as refusal:
        DatabaseUrl.parse(f"{PLAIN}?{query}")
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    "demand", ["?ssl=true", "?service=tls", "?service=plain&ssl=true", "PGSERVICE=tls", "PGREQUIRESSL=1"]
)
async def test_asking_for_tls_never_falls_back_to_plain_text(database_url, services, monkeypatch, demand):
    services("[tls]\nsslmode=require\n[plain]\nsslmode=disable")
    if demand.startswith("PG"):
        monkeypatch.setenv(*demand.split("="))
    with pytest.raises(SetupError, match="rejected SSL"):
        await Cron(database_url=database_url + demand * demand.startswith("?")).connect().__aenter__()


def test_a_root_certificate_that_would_not_be_used_is_told_of():
    assert "not honoured" in DatabaseUrl.parse(f"{PLAIN}?sslrootcert={certifi.where()}").warnings[0]
    assert not DatabaseUrl.parse(f"{PLAIN}?sslrootcert={certifi.where()}&sslmode=require").warnings


def test_hostaddr_is_where_to_connect():
    assert DatabaseUrl.parse("postgres://a:1,b:2/crm?hostaddr=127.0.0.2,").addresses == (("127.0.0.2", 1), ("b", 2))


def test_no_password_is_shown():
    url = DatabaseUrl.parse(f"{PLAIN}?password=hunter2&sslpassword=hunter2&api_key=hunter2&sslmode=require")
    assert url.shown == "postgresql://app@db.example:5432/crm?sslmode=require"
    assert "hunter2" not in f"{url} {url!r}"


@pytest.mark.parametrize(
    ("text", "repair"),
    [
        ("", "postgresql://user:password@host"),
        ("app:hunter2@db/crm", "postgresql://user:password@host"),
        ("host=db password=hunter2", "postgresql://user:password@host"),
        ("mysql://app:hunter2@db/crm", '"mysql://", but only Postgres'),
        ("postgres://app:x@hunter2@db/crm", "%40"),
        ("postgres://app:12/hunter2@db/crm", "%2F"),
        ("postgres://app:12?hunter2@db/crm", "%3F"),
        ("postgres://app:12?hunter2=x@db/crm", "%3F"),
        ("postgres://app:hunter2#x@db/crm", "%23"),
        ("postgres://app:hunter2%ff@db/crm", "%25"),
        ("postgres://app:hunter2/crm", "port is not a number"),
        ("postgres://app:hunter2@db:70000/crm", "port is not a number"),
        ("postgres://app:hunter2@db/crm?port=x", "port is not a number"),
        ("postgres://app:hunter2@[::1/crm", "host is not a name"),
        ("postgres://app:hunter2@db\n/crm", "one line"),
        ("postgres://app:[YOUR-PASSWORD]@db/crm", "placeholder"),
        (f"{PLAIN}?sslmode=always", "verify-full"),
        (f"{PLAIN}?pgbouncer=maybe", "pgbouncer=true"),
        (f"{PLAIN}?channel_binding=required", "disable, prefer or require"),
        ("postgres://app:hunter2@a,b,c/crm?port=1,2", "2 ports for 3 hosts"),
        ("postgres://app:hunter2@a,b/crm?hostaddr=127.0.0.1", "one address for each host"),
        ("postgres://app:hunter2@/crm?host=/run/db&channel_binding=require", "Name a host"),
        (f"{PLAIN}?hostaddr=127.0.0.1&sslmode=verify-full", "Take hostaddr out"),
        (f"{PLAIN}?sslmode=verify-full&sslrootcert=/nowhere.pem", "sslrootcert names can't be loaded: No such file"),
        (f"{PLAIN}?sslmode=require&sslrootcert={__file__}", "PEM file"),
        (f"{PLAIN}?sslmode=require&sslcert=/nowhere.pem&sslpassword=hunter2", "sslcert or sslkey"),
    ],
)
def test_a_bad_url_names_the_repair_and_not_the_password(text, repair):
    with pytest.raises(SetupError) as refusal:
        DatabaseUrl.parse(text)
    assert repair in str(refusal.value)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@given(st.lists(st.sampled_from([*"@/?#%:&=[], '1a", "hunter2"])).map("".join))
def test_an_unescaped_password_is_never_shown(password):
    try:
        visible = DatabaseUrl.parse(f"postgres://app:{password}@db/crm").shown
    except SetupError as error:
        visible = str(error)
    assert "hunter2" not in visible


async def test_postgres_accepts_the_rewritten_url(database_url, caplog):
    caplog.set_level("INFO", "elements_cron")
    query = "channel_binding=prefer&connect_timeout=5&pgbouncer=true&schema=public&application_name=my+crm"
    url = database_url.replace("postgresql", "postgresql+psycopg").replace("127.0.0.1", "localhost")
    async with Cron(database_url=f"{url}?{query}&hostaddr=127.0.0.1").connect():
        assert (await sql("show application_name"))[0][0].startswith("my crm ")
    assert "not honoured: connect_timeout, schema." in caplog.text


async def test_a_misspelt_parameter_is_not_ignored(database_url):
    with pytest.raises(asyncpg.UndefinedObjectError, match="sslmod"):
        await asyncpg.connect(DatabaseUrl.parse(f"{database_url}?sslmod=require").dsn)


async def test_channel_binding_gives_the_password_only_to_a_verified_server(cluster, monkeypatch):
    if "ssl" not in cluster.execute("select setting from pg_config where name = 'CONFIGURE'"):
        pytest.skip("this Postgres was built without TLS")

    async def is_encrypted(url):
        async with Cron(database_url=url).connect():
            return (await sql("select ssl from pg_stat_ssl where pid = pg_backend_pid()"))[0][0]

    system_roots = ssl.get_default_verify_paths().openssl_cafile_env
    with Cluster(folder_in_memory(), tls=True) as secured:
        bound = f"{secured.url}?sslmode=require&channel_binding=require"
        monkeypatch.setenv(system_roots, certifi.where())
        with pytest.raises(SetupError, match=r"self.signed certificate.*sslrootcert"):
            await is_encrypted(bound)
        assert await is_encrypted(f"{bound}&sslrootcert={secured.certificate}")
        assert await is_encrypted(f"{secured.url}?ssl=verify-full&sslrootcert={secured.certificate}")
        monkeypatch.setenv(system_roots, str(secured.certificate))
        assert await is_encrypted(bound)
        with pytest.raises(SetupError, match="mismatch"):
            await is_encrypted(bound.replace("127.0.0.1", "127.1"))  # The same address, by a name that it lacks.
