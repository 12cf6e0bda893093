import shutil

import pytest

from tests.support.processes import reserved_port

WHERE = "select current_database() as name"


def test_the_apps_keywords_count_and_flags_win(elements, cluster, database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", cluster.url)
    assert elements.rows(WHERE) == [{"name": "postgres"}]
    elements.write(f"""
        from elements_cron import App
        print("chatter")
        app = App(database_url={database_url!r}, schema="shop")
    """)
    assert elements.rows(WHERE) == [{"name": database_url.rpartition("/")[2]}]
    assert elements.json("db", "-sql", WHERE, "--database-url", cluster.url) == [{"name": "postgres"}]
    assert elements.json("db", "migrate")["schema"] == "shop"
    assert elements.json("db", "migrate", "--sql", "--schema", "other")["schema"] == "other"


def test_another_app_can_be_named(elements, monkeypatch):
    elements.write("import elements_cron; raise AssertionError")
    elements.write("from elements_cron import Cron; cron = Cron(schema='named')", "cli_named.py")
    assert elements.json("db", "migrate", "--sql", "--app", "cli_named:cron")["schema"] == "named"
    elements("db", "migrate", "--sql", "--schema", "shop", "--database-url", "postgresql:///unused")
    monkeypatch.setenv("ELEMENTS_APP", "cli_named:cron")
    assert elements.json("db", "migrate", "--sql")["schema"] == "named"


def test_a_strangers_index_is_not_run(elements):
    elements.write("raise AssertionError")
    assert "DATABASE_URL" in elements.refusal("cron", "list")


def test_the_embedded_database_is_found_but_made_only_by_migrate(elements, request):
    elements.write("from elements_cron import App; app = App(dev=True)")
    assert "no embedded database" in elements.refusal("db", "-sql", "select 1")
    assert not (elements.folder / ".elements").exists()
    elements("db", "migrate")
    # As root, the data is kept outside the test's folder.
    request.addfinalizer(lambda: shutil.rmtree((elements.folder / ".elements/postgres").resolve()))
    (elements.folder / "index.py").unlink()
    assert elements.json("jobs", "list") == []


def test_reading_never_migrates(elements, empty_database):
    assert 'No app has used the schema "elements"' in elements.refusal("cron", "list")
    assert elements.rows("select to_regnamespace('elements')::text as found") == [{"found": None}]
    elements("db", "migrate")
    elements("db", "-sql", "delete from elements.migrations where version > 1")
    assert "is at version 1" in elements.refusal("jobs", "list")


def test_a_bad_database_is_explained_without_its_password(elements, cluster):
    def refusal(url, exit_code=1):
        message = elements.refusal("cron", "list", "--database-url", url, exit_code=exit_code)
        assert "hunter2" not in message
        return message

    assert "only Postgres" in refusal("mysql://me:hunter2@127.0.0.1/shop")
    assert "Check the user and the password" in refusal(cluster.url.replace(cluster.password, "hunter2"))
    assert "empty" in refusal("", exit_code=2)
    with reserved_port() as port:
        assert "not answering" in refusal(f"postgresql://me:hunter2@127.0.0.1:{port}/shop", exit_code=4)


def test_a_bad_setting_is_explained(elements, monkeypatch):
    monkeypatch.setenv("ELEMENTS_LEASE", "soon")
    assert "ELEMENTS_LEASE is wrong" in elements.refusal("cron", "list")


@pytest.mark.parametrize("command", [["cron", "list"], ["worker", "index:app"]])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('app.cron("every day at 5", "t", print)', '"5pm"'),
        ('app.cron("every 5m", lambda: None)', "has no name"),
        ('App(shema="x")', "Did you mean 'schema'"),
        ('App(lease="never")', "lease is wrong"),
        ("class CliMisdeclared(Job, max_attempts=0): pass", "max_attempts"),
    ],
)
def test_a_bad_declaration_is_explained_with_its_line(elements, command, line, words):
    elements.write(f"from elements_cron import App, Job\napp = App()\n{line}")
    message = elements.refusal(*command)
    assert words in message
    assert "index.py, line 3" in message


@pytest.mark.parametrize(("line", "error"), [("int('x')", ValueError), ("import cli_absent", ModuleNotFoundError)])
def test_the_users_own_bug_keeps_its_traceback(elements, line, error):
    elements.write(f"import elements_cron\n{line}")
    with pytest.raises(error):
        elements("cron", "list")


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("index", "index:app"),
        ("./index.py:cron", "index:cron"),
        ("index.py:cron", "index:cron"),
        ("src\\shop\\main.py", "src.shop.main:app"),
        ("cli_absent.main:app", "There is no module"),
        ("index:app", "does not exist. Did you mean 'index:cron'?"),
        ("index:Cron", "has no Cron"),
    ],
)
def test_a_bad_target_is_explained(elements, target, words):
    elements.write("from elements_cron import Cron; cron = Cron()")
    assert words in elements.refusal("worker", target)
