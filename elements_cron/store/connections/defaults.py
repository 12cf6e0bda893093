"""Where libpq finds the parameters that a URL leaves out: in a service's file, and then in PG* variables."""

import os
from collections.abc import Mapping
from pathlib import Path

from elements_cron.errors import SetupError, did_you_mean, near_names

# asyncpg reads the login's variables and the rest of those for TLS. These it ignores, or we must know them first.
VARIABLES = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "service": "PGSERVICE",
    "servicefile": "PGSERVICEFILE",
    "options": "PGOPTIONS",
    "application_name": "PGAPPNAME",
    "timezone": "PGTZ",
    "datestyle": "PGDATESTYLE",
    "geqo": "PGGEQO",
    "channel_binding": "PGCHANNELBINDING",
    "gssencmode": "PGGSSENCMODE",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "requiressl": "PGREQUIRESSL",
    "sslmode": "PGSSLMODE",
    "sslcertmode": "PGSSLCERTMODE",
    "sslcrldir": "PGSSLCRLDIR",
    "sslrootcert": "PGSSLROOTCERT",
}


def defaults_for(stated: Mapping[str, str]) -> list[dict[str, str]]:
    """The variables' parameters and the service's, which win over them."""
    variables = {name: value for name, variable in VARIABLES.items() if (value := os.environ.get(variable))}
    known = variables | dict(stated)
    return [variables, _service(known["service"], known.get("servicefile")) if "service" in known else {}]


def _service(name: str, own_file: str | None) -> dict[str, str]:
    """asyncpg reads a service too, but drops most of its parameters, and takes an unknown one for an empty one."""
    paths = [Path(own_file or os.path.expanduser("~/.pg_service.conf"))]  # noqa: PTH111 (There may be no home.)
    if folder := os.environ.get("PGSYSCONFDIR"):
        paths.append(Path(folder, "pg_service.conf"))
    others: list[str] = []
    for path in paths:
        if name in (sections := _sections(path)):
            return _parameters(sections[name], f'The service "{name}" in {path}')
        others += sections
    raise SetupError(
        f'There is no service "{name}" in {" or ".join(map(str, paths))}.{did_you_mean(near_names(name, others))} '
        "Correct the URL's service or PGSERVICE, or name its file with PGSERVICEFILE."
    )


def _sections(path: Path) -> dict[str, list[str]]:
    """Not with configparser, which joins indented lines, and whose errors quote a line that may be the password."""
    try:
        text = path.read_text(errors="replace")
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise SetupError(f"Can't read {path}: {error.strerror}. Name a readable file with PGSERVICEFILE.") from None
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            sections.setdefault(line[1:].partition("]")[0], lines := [])
        elif line and not line.startswith("#"):
            lines.append(line)
    return sections


def _parameters(lines: list[str], source: str) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for name, equals, value in (line.partition("=") for line in lines):
        if not equals or not name.strip().isidentifier() or name.strip() == "service":
            raise SetupError(f"{source} has a line that is no parameter. Write each like host=db.example.com")
        parameters.setdefault(name.strip(), value.strip())
    return {name: value for name, value in parameters.items() if value}
