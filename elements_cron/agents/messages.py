"""What `tell` sends: a signal with the user's text, and the fields of that call."""

from typing import Any

from pydantic_core import to_json

from elements_cron import Job, Signal
from elements_cron.jobs.enqueueing import new_job
from elements_cron.jobs.job import attempt_of
from elements_cron.jobs.serializing import StoredFields

MESSAGE = "message"

_LARGEST_MESSAGE = 400_000


def message_of(job: Job, text: object) -> dict[str, str | None]:
    if not isinstance(text, str):
        raise TypeError(f"tell() takes text, and got a {type(text).__name__}. Pass a str.")
    if not text.strip():
        raise ValueError("The message is blank, which providers reject. Pass some text.")
    if (size := len(to_json(text))) > _LARGEST_MESSAGE:
        raise ValueError(
            f"The message takes {size:,} bytes, and the limit is 400 kB. Give the agent a tool to read it."
        )
    new = new_job(job)
    return {"text": text, "fields": new.fields, "hints": new.hints, "shape": new.options.shape}


def text_of(message: Signal) -> str:
    """A signal that is sent by hand may be text alone."""
    return str(_parts(message).get("text", message.data))


async def take_fields(job: Job, message: Signal) -> bool:
    """Gives the job the fields that came with the message. False if it had them already."""
    if "fields" not in (parts := _parts(message)):
        return False
    return await attempt_of(job).adopt(job, StoredFields(parts["fields"], parts["hints"]), parts["shape"])


def _parts(message: Signal) -> dict[str, Any]:
    return message.data if isinstance(message.data, dict) else {}
