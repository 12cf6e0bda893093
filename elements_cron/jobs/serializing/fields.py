"""A job's fields, stored as jsonb. Their *hints* hold what that loses (zones, order of keys) and which are defaults."""

import json
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from elements_cron.jobs.declaring.spelling import SPELLING, is_filled_in, spelling_of
from elements_cron.jobs.serializing.comparing import attributes_of, change, equal
from elements_cron.jobs.serializing.hints import (
    in_key_order,
    key_orders,
    lost_private_attribute,
    names_never_given,
    with_zones,
    zones_in,
)
from elements_cron.jobs.serializing.json_text import for_jsonb, in_jsonb_order
from elements_cron.jobs.serializing.reading import read

M = TypeVar("M", bound=BaseModel)


class StoredFields(NamedTuple):
    text: str
    hints: str | None = None


def dump_fields(job: BaseModel) -> StoredFields:
    """Refuses, by name, a field that the worker would not get back as it is."""
    name = type(job).__name__
    try:
        text = for_jsonb(_with_spelling(type(job), _as_json(job)))
    except ValueError as error:
        raise ValueError(_blame(job, error)) from None
    is_flat = text.count("{") == 1
    stored = StoredFields(text, _hints(job, text, is_flat))
    # Only the order of a nested object's keys can matter.
    restore = partial(load_fields, type(job), stored if is_flat else stored._replace(text=in_jsonb_order(text)))
    try:
        restored = restore()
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
    may_have_private = not is_flat or job.__pydantic_private__ or len(vars(job)) > len(job.__pydantic_fields__)
    if may_have_private and (private := lost_private_attribute(job, restore, undeclared=True)):
        raise ValueError(
            f"{private} has been set, and a private attribute is not stored, so the job would run without it. "
            "Make it a field, by taking the underscore off its name."
        )
    return stored


def load_fields(job_class: type[M], stored: StoredFields, dropped: list[str] | None = None) -> M:
    """A field that the class lacks is left out, and its path is added to `dropped`."""
    hints = json.loads(stored.hints) if stored.hints else {}
    text = _without_spelling(in_key_order(stored.text, hints["order"]) if "order" in hints else stored.text)
    keeps_extras = job_class.model_config.get("extra") == "allow"
    job, unknown = read(job_class.model_validate_json, text, "allow" if keeps_extras else "ignore")
    if unknown and dropped is not None and not keeps_extras:
        dropped += dict.fromkeys(".".join(part for part in path if isinstance(part, str)) for path in unknown)
    return with_zones(job, hints["zones"]) if "zones" in hints else job


def dropped_fields(job_class: type[BaseModel], stored: StoredFields) -> list[str]:
    dropped: list[str] = []
    load_fields(job_class, stored, dropped)
    return dropped


def given_among(stored: StoredFields, paths: list[str]) -> list[str]:
    """Those of the fields at these paths that were given a value, and not left at their default."""
    defaulted = json.loads(stored.hints or "{}").get("defaulted", ())
    return [path for path in paths if path.rpartition(".")[2] not in defaulted]


def _hints(job: BaseModel, text: str, is_flat: bool) -> str | None:
    all_given = is_flat and len(job.model_fields_set) == len(job.__pydantic_fields__)
    hints = {
        "zones": zones_in(job, text),
        "order": None if is_flat else key_orders(job, text),
        "defaulted": None if all_given else names_never_given(job),
    }
    return json.dumps({name: hint for name, hint in hints.items() if hint}) if any(hints.values()) else None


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
