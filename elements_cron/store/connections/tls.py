"""The URL's parameters about encryption. None of them is weakened in silence."""

import os
import ssl
from pathlib import Path

from elements_cron.errors import SetupError
from elements_cron.settings import SWITCH
from elements_cron.store.connections.defaults import VARIABLES

_ENCRYPTING = ("require", "verify-ca", "verify-full")
_MODES = ("disable", "allow", "prefer", *_ENCRYPTING)
# What libpq can demand and asyncpg can't, each with the values that demand nothing.
_LACKING = {
    "gssencmode": ("disable", "prefer"),
    "require_auth": (),
    "requirepeer": (),
    "sslcertmode": ("allow",),
    "sslcrldir": (),
}


def in_libpq_words(given: dict[str, str]) -> dict[str, str]:
    """Turns the other ways of asking for TLS into `sslmode` and `sslrootcert`."""
    parameters = dict(given)
    if parameters.pop("sslaccept", None) == "strict":
        parameters["sslmode"] = "verify-full"
        parameters.setdefault("sslrootcert", "system")
    if alias := parameters.pop("ssl", None):
        parameters.setdefault("sslmode", alias)
    if SWITCH.get(parameters.pop("requiressl", "0").lower(), True):
        parameters.setdefault("sslmode", "require")
    if parameters.get("sslrootcert") == "system":
        parameters.setdefault("sslmode", "verify-full")
    if mode := parameters.get("sslmode", "").lower():
        if mode in SWITCH or mode == "no-verify":
            mode = "require" if SWITCH.get(mode, True) else "disable"
        parameters["sslmode"] = mode
    return parameters


def adapt(parameters: dict[str, str]) -> list[str]:
    """Leaves only what asyncpg reads, refuses each demand that it can't meet, and returns any warnings."""
    if parameters.get("sslmode", "prefer") not in _MODES:
        raise SetupError(f'The database URL\'s "sslmode" is unknown. Use one of {", ".join(_MODES)}.')
    for name, harmless in _LACKING.items():
        if name in parameters and parameters.pop(name).lower() not in harmless:
            raise SetupError(
                f"The database's {name} can't be honoured, because asyncpg lacks it. Take it out of the URL or its "
                f"service, or unset {VARIABLES[name]}. To encrypt and to prove who the server is, use "
                "sslmode=verify-full."
            )
    _replace_channel_binding(parameters)
    if parameters.get("sslrootcert") == "system":
        parameters["sslrootcert"] = _system_certificates()
        if parameters.get("sslmode") != "disable":  # Anybody can get a certificate that these roots have signed.
            parameters["sslmode"] = "verify-full"
    if parameters.get("sslmode") in _ENCRYPTING:
        _check_files(parameters)
    elif "sslrootcert" in parameters and parameters.get("sslmode") != "disable":
        return ["sslrootcert is not honoured below sslmode=require. Add sslmode=verify-full to the URL."]
    return []


def _replace_channel_binding(parameters: dict[str, str]) -> None:
    """asyncpg lacks it. Checking the certificate and the host keeps the password from an impostor as well."""
    demand = parameters.pop("channel_binding", "prefer").lower()
    if demand not in ("disable", "prefer", "require"):
        raise SetupError('The database URL\'s "channel_binding" is unknown. Use disable, prefer or require.')
    if demand != "require":
        return
    hosts = parameters.get("hostaddr") or parameters.get("host", "")
    if any(not host or host.startswith("/") for host in hosts.split(",")):
        raise SetupError(
            "channel_binding=require needs TLS, which a socket lacks. Name a host, or take channel_binding out."
        )
    parameters["sslmode"] = "verify-full"
    parameters.setdefault("sslrootcert", "system")


def _given(parameters: dict[str, str], name: str) -> str | None:
    return parameters.get(name) or os.environ.get(f"PG{name.upper()}") or None


def _system_certificates() -> str:
    if bundle := ssl.get_default_verify_paths().cafile:
        return bundle
    raise SetupError(
        "The database URL asks for the system's root certificates, and Python finds no file of them. "
        "Name one with ?sslrootcert=/path/to/certificates.pem."
    )


def _check_files(parameters: dict[str, str]) -> None:
    """While connecting, a file that can't be loaded would look like an outage."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in ("sslrootcert", "sslcrl", "sslcert"):
        if not (path := _given(parameters, name)):
            continue
        try:
            if name == "sslcert":
                name, usual_key = "sslcert or sslkey", Path("~/.postgresql/postgresql.key").expanduser()
                key = _given(parameters, "sslkey") or (usual_key if usual_key.exists() else None)
                context.load_cert_chain(path, key, lambda: parameters.get("sslpassword", ""))
            else:
                context.load_verify_locations(path)
        except OSError as error:
            raise SetupError(
                f"The file that the database's {name} names can't be loaded: {error.strerror}. "
                "Give the whole path of a PEM file that this process may read."
            ) from None
