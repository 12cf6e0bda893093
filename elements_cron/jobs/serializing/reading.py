"""Reading JSON that an earlier or later release of the app may have written."""

from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

T = TypeVar("T")
Path = tuple[int | str, ...]

# The errors whose very message has the value, or a part of it.
_QUOTING = ("union_tag_invalid", "uuid_parsing", "zoneinfo_str", "bytes_invalid_encoding")


def read(validate: Callable[..., T], text: str, extra: Literal["allow", "ignore"] | None) -> tuple[T, list[Path]]:
    """The value, and the path of each key that is neither a field's name nor its alias.

    Values are stored under their fields' names. Aliases count only if they find a place for a key that has none.
    So a renamed field arrives by its old name, and an alias that is another field's name takes nothing from it.
    """
    try:
        return validate(text, extra="forbid", by_name=True, by_alias=False), []
    except ValidationError as error:
        by_name = _unknown_in(error)
    try:
        validate(text, extra="forbid", by_name=True, by_alias=True)
        unknown = []
    except ValidationError as error:
        unknown = _unknown_in(error)
    try:
        return validate(text, extra=extra, by_name=True, by_alias=len(unknown) < len(by_name)), unknown
    except ValidationError as error:
        raise _without_values(error) from None


def _without_values(error: ValidationError) -> ValidationError:
    """Pydantic's own text quotes the values, and would take them into the log."""
    problems: list[InitErrorDetails] = []
    for each in error.errors():
        message = "Its type has no such value" if each["type"] in _QUOTING else each["msg"]
        problems.append({"type": PydanticCustomError(each["type"], message), "loc": each["loc"], "input": None})
    return ValidationError.from_exception_data(error.title, problems, hide_input=True)


def _unknown_in(error: ValidationError) -> list[Path]:
    return [
        each["loc"] for each in error.errors() if each["type"] in ("extra_forbidden", "unexpected_keyword_argument")
    ]
