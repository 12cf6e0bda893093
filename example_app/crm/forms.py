"""What the pages' forms may hold."""

import re
from datetime import date
from hashlib import sha256
from typing import Annotated, TypeVar, get_args
from urllib.parse import parse_qsl
from uuid import UUID, uuid4

from elements_cron import sql
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from crm.deals import Stage

LARGEST_BODY = 10_000
LARGEST_ID = 2**31 - 1

Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
# As people write it, such as "$1,500". A comma counts only before three digits, since "1,50" is no 150.
Dollars = Annotated[
    int, Field(ge=0, le=1_000_000_000), BeforeValidator(lambda text: re.sub(r"^\s*\$|,(?=\d{3}\b)", "", text))
]

# What a rep is told about a field that is refused. Pydantic's own words are for programmers.
ADVICE = {
    "company": "Give the company's name, in up to 120 characters.",
    "deal_id": "Choose a deal.",
    "dollars": "Give the value in whole dollars, from 0 to 1,000,000,000.",
    "due_on": "Give the day on which it is due, like 2030-01-31.",
    "name": "Say who signed, in up to 120 characters.",
    "rep_id": "Choose a rep.",
    "schedule": 'Say when the mail should come, like "weekdays at 8am", in up to 500 characters.',
    "stage": f"Choose a stage: {', '.join(get_args(Stage))}.",
    "title": "Say what is to be done, in up to 120 characters.",
    "zone": "Give a time zone, like Europe/London.",
}


class Submission(BaseModel):
    """Each view of a page gives its forms a new token."""

    token: UUID = Field(default_factory=uuid4)


Form = TypeVar("Form", bound=Submission)


class NewDeal(Submission):
    rep_id: Id
    company: Line
    dollars: Dollars


class NewStage(Submission):
    stage: Stage
    was: Line | None = None  # The stage that the page showed.


class Signature(Submission):
    name: Line


class NewSchedule(Submission):
    schedule: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
    zone: Line


class NewFollowUp(Submission):
    deal_id: Id
    title: Line
    due_on: date


async def read(request: Request, form: type[Form]) -> Form:
    """Keeps what was typed on the request, so that a refusal can show it again."""
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "This form was sent from another site. Use the app's own pages.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > LARGEST_BODY:
            raise HTTPException(413, f"The form is over {LARGEST_BODY:,} bytes. Shorten it.")
    request.state.typed = typed = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    if any("\0" in value for value in typed.values()):
        raise HTTPException(400, "The form holds a NUL character, which Postgres can't store. Take it out.")
    try:
        return form.model_validate(typed)
    except ValidationError as error:
        advice = [ADVICE.get(str(each["loc"][0]), "The form is damaged. Reload its page.") for each in error.errors()]
        raise HTTPException(400, " ".join(advice)) from None


def fingerprint(request: Request, form: Submission) -> str:
    """Both halves of a double click have the same. A form that is edited after going back has another."""
    return sha256(f"{request.url.path} {form.model_dump_json()}".encode()).hexdigest()


async def is_first(request: Request, form: Submission) -> bool:
    """Call it in the transaction that acts on the form. A twin waits here until that has ended."""
    query = "insert into crm.submissions (fingerprint) values ($1) on conflict do nothing returning true"
    return bool(await sql(query, fingerprint(request, form)))
