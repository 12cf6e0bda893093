"""What the pages' forms may hold."""

from datetime import date
from typing import Annotated, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field, StringConstraints, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from crm.deals import Stage

LARGEST_BODY = 10_000
LARGEST_ID = 2**31 - 1

Form = TypeVar("Form", bound=BaseModel)
Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]


class NewDeal(BaseModel):
    rep_id: Id
    company: Line
    dollars: int = Field(ge=0, le=1_000_000_000)


class NewStage(BaseModel):
    stage: Stage


class NewZone(BaseModel):
    zone: Line


class NewFollowUp(BaseModel):
    deal_id: Id
    title: Line
    due_on: date


async def read(request: Request, form: type[Form]) -> Form:
    refuse_other_sites(request)
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > LARGEST_BODY:
            raise HTTPException(413, f"The form is over {LARGEST_BODY:,} bytes. Shorten it.")
    fields = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    if any("\0" in value for value in fields.values()):
        raise HTTPException(400, "The form holds a NUL character, which Postgres can't store. Take it out.")
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        raise HTTPException(400, " ".join(f"{each['loc'][0]}: {each['msg']}." for each in error.errors())) from None


def refuse_other_sites(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "This form was sent from another site. Use the app's own pages.")
