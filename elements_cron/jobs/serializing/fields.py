"""A job's fields, which are stored as jsonb."""

from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from elements_cron.jobs.declaring.spelling import SPELLING, is_filled_in, spelling_of
from elements_cron.jobs.serializing.comparing import attributes_of, change, equal
from elements_cron.jobs.serializing.json_text import for_jsonb, in_jsonb_order
from elements_cron.jobs.serializing.reading import read

M = TypeVar("M", bound=BaseModel)


def dump_fields(job: BaseModel) -> str:
    """Refuses, by name, a field that the worker would not get back as it is."""
    name = type(job).__name__
    try:
        text = for_jsonb(_with_spelling(type(job), _as_json(job)))
    except ValueError as error:
        raise ValueError(_blame(job, error)) from None
    try:
        # Only the order of a nested object's keys can matter.
        restored = load_fields(type(job), in_jsonb_order(text) if text.count("{") > 1 else text)
    except ValueError as error:
        raise ValueError(f"The fields of {name} don't survive JSON. Use types that do, like ids.\n{error}") from None
    back = attributes_of(restored) or {}
    for field, value in (attributes_of(job) or {}).items():
        if (found := change(value, back.get(field))) and not _is_only_converted(job, field, back.get(field)):
            raise ValueError(
                f"The field {field!r} of {name} would not come back from JSON as it is: {found}. Give it an exact "
                "type that JSON can carry, and the models of a union a Literal field that tells them apart. "
                "For a secret, pass its id and look it up in run()."
            )
    return text


def load_fields(job_class: type[M], text: str, dropped: list[str] | None = None) -> M:
    """A field that a newer release added must not fail the job on an older worker. Its name is added to `dropped`."""
    keeps_extras = job_class.model_config.get("extra") == "allow"
    job, unknown = read(job_class.model_validate_json, _without_spelling(text), "allow" if keeps_extras else "ignore")
    if unknown and dropped is not None and not keeps_extras:
        dropped += [str(path[0]) for path in unknown if len(path) == 1]
    return job


def dropped_fields(job_class: type[BaseModel], text: str) -> list[str]:
    dropped: list[str] = []
    load_fields(job_class, text, dropped)
    return dropped


def _as_json(job: BaseModel, only: set[str] | None = None) -> str:
    return job.model_dump_json(include=only, round_trip=True, by_alias=False, warnings=False)


def _with_spelling(job_class: type[BaseModel], text: str) -> str:
    if not is_filled_in(job_class):
        return text
    return to_json(from_json(text) | {SPELLING: spelling_of(job_class)}).decode()


def _without_spelling(text: str) -> str:
    if SPELLING not in text:
        return text
    return to_json({name: value for name, value in from_json(text).items() if name != SPELLING}).decode()


def _is_only_converted(job: BaseModel, field: str, back: object) -> bool:
    """Pydantic leaves a default as it is written, so that of `amount: float = 0` is an int until it is loaded."""
    with suppress(ValueError):
        declared = type(job).model_validate(attributes_of(job), by_name=True, by_alias=False)
        return equal(getattr(job, field), back) and not change(getattr(declared, field), back)
    return False


def _blame(job: BaseModel, error: ValueError) -> str:
    """Finds the field that can't be stored by trying each alone."""
    name, sizes = type(job).__name__, {}
    for field in attributes_of(job) or ():
        try:
            text = _as_json(job, {field})
        except ValueError as own:
            return f"Values like the field {field!r} of {name} don't survive JSON. Use types that do, like ids.\n{own}"
        try:
            sizes[field] = len(for_jsonb(text).encode())
        except ValueError as own:
            return f"The field {field!r} of {name} can't be stored: {own}"
    return (
        f"{name}, whose largest field is {max(sizes, key=sizes.__getitem__, default=None)!r}, can't be stored: {error}"
    )
