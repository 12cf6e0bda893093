"""Reading filters, cursors and bodies, within their limits."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import parse_qsl

from starlette.requests import Request

from elements_cron.admin.web.answers import Refusal
from elements_cron.store.jobs.search import LARGEST_ID
from elements_cron.store.text import LONGEST_NAME, storable

PAGE = 50
LONGEST_PAGE = 200
LARGEST_BODY = 16_384
_ALWAYS_OURS = {"q", "page", "status", "state", "name", "before", "limit", "scheduled_at", "note"}


def check_query(request: Request, known: Sequence[str], *, lenient: bool) -> None:
    """Refuses unknown parameters, since one that is ignored looks obeyed.

    `lenient` leaves them for the app's `admin_auth` to read, unless they are in `_ALWAYS_OURS`.
    """
    for parameter in request.query_params:
        if parameter not in (*known, "format"):
            if lenient and parameter not in _ALWAYS_OURS:
                continue
            advice = "Send fields in the body." if request.method == "POST" else ""
            takes = ", ".join(f"{name}=" for name in (*known, "format"))
            raise Refusal(400, f"There is no parameter {parameter!r:.80} here, only {takes}. {advice}".strip())
        if len(request.query_params.getlist(parameter)) > 1:
            raise Refusal(400, f"{parameter}= is given more than once. Give one value.")
    choice(request, "format", ("json",))


@contextmanager
def refusing(status: int = 400) -> Iterator[None]:
    """The controls and `cron.jobs` refuse bad input with a `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise Refusal(status, str(error)) from None


def task_name(request: Request, in_path: str) -> str:
    name = request.query_params.get("name", in_path)
    if in_path not in ("-", name):
        raise Refusal(400, "The path and name= give two tasks. With name=, write - in the path.")
    return name


def text(request: Request, parameter: str) -> str | None:
    value = request.query_params.get(parameter) or None
    if value and (len(value) > LONGEST_NAME or storable(value) != value):
        raise Refusal(400, f"{parameter}= can't be part of any name. Give up to {LONGEST_NAME} characters, and no NUL.")
    return value


def choice(request: Request, parameter: str, choices: Sequence[str]) -> str | None:
    value = request.query_params.get(parameter, "").strip().lower() or None
    if value and value not in choices:
        raise Refusal(400, f"{parameter}= is {value!r:.80}. Choose from {', '.join(choices)}.")
    return value


def number(request: Request, parameter: str, largest: int = LARGEST_ID) -> int | None:
    return whole_number(f"{parameter}=", request.query_params.get(parameter, ""), largest=largest)


def whole_number(what: str, typed: str, least: int = 1, largest: int = LARGEST_ID) -> int | None:
    if (value := typed.strip()) and not (re.fullmatch(r"[0-9]{1,19}", value) and least <= int(value) <= largest):
        raise Refusal(400, f"{what} is {value!r:.80}. Give a whole number from {least} to {largest:,}.")
    return int(value) if value else None


def paging(request: Request) -> tuple[int | None, int]:
    return number(request, "before"), number(request, "limit", LONGEST_PAGE) or PAGE


async def body(request: Request, allowed: Sequence[str], any_json: Sequence[str] = ()) -> dict[str, str]:
    """Nothing, a form or a JSON object. An unknown field is refused: a misspelt tick would run the task now.

    The fields in `any_json` need not be strings in a JSON object, and come back as JSON, as a form would have them.
    """
    content = b""
    async for chunk in request.stream():
        if len(content := content + chunk) > LARGEST_BODY:
            raise Refusal(413, f"The body is too large. Send at most {LARGEST_BODY:,} bytes.")
    try:
        # `curl -d` calls JSON a form, so the content type is not believed.
        if (words := content.decode().strip()).startswith(("{", "[")):
            fields = [(name, json.dumps(it) if name in any_json else it) for name, it in json.loads(words).items()]
        else:
            fields = parse_qsl(words, keep_blank_values=True, strict_parsing=True, errors="strict")
    except (ValueError, AttributeError, RecursionError):
        raise Refusal(400, "The body can't be read. Send none, a URL-encoded form, or a JSON object.") from None
    for field, value in fields:
        if field not in allowed:
            raise Refusal(400, f"There is no field {field!r:.80} here. Send {' or '.join(allowed) or 'no body'}.")
        if not isinstance(value, str | None):
            raise Refusal(400, f"{field} is a {type(value).__name__}. Send it as a string.")
    return {field: value or "" for field, value in fields}
