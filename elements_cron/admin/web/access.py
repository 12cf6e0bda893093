"""Who may see and steer."""

import base64
import inspect
import re
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from elements_cron.admin.web.answers import Refusal
from elements_cron.settings import AdminAuth, Settings
from elements_cron.store.text import LONGEST_NAME, storable

_FORWARDING = re.compile(r"forwarded.*|x-forwarded.*|x-original-.*|via|.*(real|client|connecting)-ip")
_HOST = re.compile(r"(?:\[(?P<v6>.+)\]|(?P<name>[^:]+))(?::\d+)?")
_HOW_TO_OPEN = (
    "This page is closed. To open it, set admin_token (or ELEMENTS_ADMIN_TOKEN) and send it as a Bearer token or as "
    "the password of a Basic login; or pass admin_auth, a function that takes the request and returns True; or, on "
    "your own machine, set dev=True and come straight to localhost."
)
_WRONG_TOKEN = "The token is wrong. Send this app's admin_token, as a Bearer token or as the password of a Basic login."


async def admit(request: Request, settings: Settings) -> None:
    if request.method not in ("GET", "HEAD") and _is_cross_site(request):
        raise Refusal(403, "This request came from another site. Use the page's own buttons, or send no Origin.")
    password = _login(request)[1]
    if settings.admin_token and compare_digest(password, settings.admin_token.encode(errors="replace")):
        return
    if settings.dev and _is_local(request):
        return
    if settings.admin_auth and await _approves(settings.admin_auth, request):
        return
    # A browser would ask for a password even where there is none to give.
    scheme = 'Basic realm="elements_cron", charset="UTF-8"' if settings.admin_token else "Bearer"
    why = _WRONG_TOKEN if password and settings.admin_token else _HOW_TO_OPEN
    raise Refusal(401, why, headers={"www-authenticate": scheme})


def who_asks(request: Request, settings: Settings) -> str:
    """Who to record: the app's own user, else the name of a Basic login, and their address."""
    name, password = (part.decode(errors="replace") for part in _login(request))
    if not settings.admin_token or password != settings.admin_token or settings.admin_token in name:
        name = ""  # Some clients send a secret as the login's name.
    name = _user_name(request.scope.get("user")) or name
    who = f"{name.strip()[:100] or 'admin'} at {request.client.host if request.client else 'a local socket'}"
    return storable(who)[:LONGEST_NAME]


def _user_name(user: object) -> str:
    for attribute in ("display_name", "username", "email", "identity"):
        with suppress(AttributeError, NotImplementedError):  # Starlette's BaseUser raises for what is not overridden.
            if name := getattr(user, attribute):
                return str(name)
    return user if isinstance(user, str) else ""


def _login(request: Request) -> tuple[bytes, bytes]:
    scheme, _, credentials = request.headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() == "bearer":
        return b"", credentials.strip().encode("latin-1")
    try:
        name, _, password = base64.b64decode(credentials if scheme.lower() == "basic" else "").partition(b":")
    except ValueError:
        return b"", b""
    return name, password


async def _approves(check: AdminAuth, request: Request) -> bool:
    answer = check(request) if inspect.iscoroutinefunction(check) else await run_in_threadpool(check, request)
    while inspect.isawaitable(answer):
        answer = await answer
    # A response, such as a redirect to a login, is truthy and means no.
    return bool(answer) and not hasattr(answer, "status_code")


def _is_local(request: Request) -> bool:
    """The Host counts because another site's name can be made to resolve to loopback."""
    host = _HOST.fullmatch(request.headers.get("host", "").lower())
    if not host or not request.client or any(map(_FORWARDING.fullmatch, request.headers)):
        return False
    name = host["v6"] or host["name"]
    return _is_loopback(request.client.host) and (f".{name}".endswith(".localhost") or _is_loopback(name))


def _is_loopback(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _is_cross_site(request: Request) -> bool:
    # The browser's own word holds even behind a proxy that rewrites Host. It gives it only over HTTPS or loopback.
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if (origin := request.headers.get("origin")) is None:
        return False
    hosts = [request.headers.get(name, "").split(",")[0].strip().lower() for name in ("host", "x-forwarded-host")]
    return origin.lower().partition("://")[2] not in filter(None, hosts)
