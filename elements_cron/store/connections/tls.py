"""The URL's parameters about encryption. None of them is weakened in silence."""

import os
import ssl
from pathlib import Path

from elements_cron.errors import SetupError
from elements_cron.settings import SWITCH

_ENCRYPTING = ("require", "verify-ca", "verify-full")
_MODES = ("disable", "allow", "prefer", *_ENCRYPTING)
# What libpq can demand and asyncpg can't, by parameter and by variable.
_LACKING = {"channel_binding": "PGCHANNELBINDING", "gssencmode": "PGGSSENCMODE"}


def adapt(parameters: dict[str, str]) -> list[str]:
    """Leaves only what asyncpg reads, and returns a warning for each demand that it can't meet."""
    _translate(parameters)
    warnings = []
    for name, variable in _LACKING.items():
        demand = parameters.pop(name, os.environ.get(variable, "prefer")).lower()
        if demand not in ("disable", "prefer", "require"):
            raise SetupError(f'The database URL\'s "{name}" is unknown. Use disable, prefer or require.')
        if demand == "require":
            if _given(parameters, "sslmode") not in _ENCRYPTING:
                parameters["sslmode"] = "require"
            warnings.append(
                f"{name}=require is not honoured, because asyncpg lacks it. TLS is required in its place, "
                "but only sslmode=verify-full proves who the server is."
            )
    if _given(parameters, "sslmode") in _ENCRYPTING:
        _check_files(parameters)
    elif "sslrootcert" in parameters and _given(parameters, "sslmode") != "disable":
        warnings.append("sslrootcert is not honoured below sslmode=require. Add sslmode=verify-full to the URL.")
    return warnings


def _given(parameters: dict[str, str], name: str) -> str | None:
    return parameters.get(name) or os.environ.get(f"PG{name.upper()}") or None


def _translate(parameters: dict[str, str]) -> None:
    """Turns the other drivers' ways of asking for TLS into `sslmode` and `sslrootcert`."""
    if parameters.pop("sslaccept", None) == "strict":
        parameters["sslmode"] = "verify-full"
        parameters.setdefault("sslrootcert", "system")
    if _given(parameters, "sslrootcert") == "system":
        parameters.setdefault("sslmode", "verify-full")
        parameters["sslrootcert"] = _system_certificates()
    alias = parameters.pop("ssl", "")
    if mode := parameters.get("sslmode", alias).lower():
        if mode in SWITCH or mode == "no-verify":
            mode = "require" if SWITCH.get(mode, True) else "disable"
        if mode not in _MODES:
            raise SetupError(f'The database URL\'s "sslmode" is unknown. Use one of {", ".join(_MODES)}.')
        parameters["sslmode"] = mode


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
