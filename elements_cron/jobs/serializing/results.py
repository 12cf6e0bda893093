"""What a step or a job returns: a line of JSON, and a second line of hints if JSON would lose something."""

import functools
import inspect
import json
from collections.abc import Callable
from types import NoneType
from typing import Any, NamedTuple

from pydantic import PydanticUserError
from pydantic_core import to_json

from elements_cron.jobs.serializing.comparing import change
from elements_cron.jobs.serializing.hints import lost_private_attribute, with_zones, zones_in
from elements_cron.jobs.serializing.json_text import check
from elements_cron.jobs.serializing.reading import read
from elements_cron.jobs.serializing.return_types import UNTYPED, adapter_for
from elements_cron.jobs.serializing.tagging import HOLDS_A_SECRET, is_plain_json, tagged, untagged

_MASK = '"**********"'
# Most results are None or an id. These come back from JSON as they are, so they need not be read back to make sure.
_SCALARS = {"none": (NoneType,), "bool": (bool,), "int": (int,), "str": (str,), "any": (NoneType, bool, int, str)}
_LONGEST_SCALAR = 1000


class Dumped(NamedTuple):
    """A result that has been dumped already, as by a child process, or its reason for refusing to."""

    outcome: str | ValueError


class ResultCodec:
    """Restores a result by the function's return annotation, or with none as it was, but a model as a dict.

    Raises `ValueError` where it can't. `owner` is the class that fills in the type variables of an unbound method.
    """

    def __init__(self, function: Callable[..., Any], owner: type | None = None) -> None:
        while isinstance(function, functools.partial):
            function = function.func
        self._mock: Any = function if _is_mock(function) else None
        try:
            self._adapter = UNTYPED if self._mock is not None else adapter_for(function, owner)
        except (NameError, AttributeError, SyntaxError, TypeError, PydanticUserError) as error:
            raise ValueError(f"its return annotation can't be read from JSON: {error}") from None
        schema: Any = self._adapter.core_schema
        declared = schema.get("items_schema", [{}])[0]
        self._scalars = _SCALARS.get(declared.get("type"), ()) if len(declared) == 1 and self._mock is None else ()

    def dump(self, result: object) -> str:
        if not isinstance(result, Dumped):
            return self.round_trip(result)[0]
        if isinstance(result.outcome, ValueError):
            raise result.outcome
        return result.outcome

    def round_trip(self, result: object) -> tuple[str, Any]:
        """The text to store, and what `load` gives for it."""
        if type(result) in self._scalars and len(raw := to_json(result)) <= _LONGEST_SCALAR:
            return raw.decode(), result
        if isinstance(result, Dumped):
            text = self.dump(result)
        elif self._adapter is UNTYPED:
            text = self._dump_untyped(result)
        else:
            return self._typed_round_trip(result)
        return text, self.load(text)

    def _typed_round_trip(self, result: object) -> tuple[str, Any]:
        raw = self._adapter.dump_json((result,), round_trip=True, by_alias=False, warnings=False)
        text = check(raw[1:-1].decode())
        if zones := zones_in(result, text):
            text += "\n" + json.dumps({"zones": zones})
        back = self._read(text)
        # As a field's value is, a result is first converted to its declared type, such as 0 to 0.0 by `-> float`.
        if change(result, back) and (found := change(self._as_declared(result), back)):
            if _MASK in text:
                raise ValueError(HOLDS_A_SECRET)
            raise ValueError(
                f"it would not come back as it is: {found}. Give the function an exact return annotation, and the "
                "models of a union a Literal field that tells them apart. Or take the annotation away."
            )
        # Clients note things like a request's id on their models without declaring them, and that may go.
        if "{" in text and (private := lost_private_attribute(result, lambda: self._read(text), undeclared=False)):
            raise ValueError(f"{private} has been set, and a private attribute is not stored. Make it a field.")
        return text, back

    def _dump_untyped(self, result: object) -> str:
        if self._mock is not None and _is_mock(result):
            return "null"
        if is_plain_json(result):
            return check(UNTYPED.dump_json((result,))[1:-1].decode())
        try:
            exact = tagged(result)
            raw = UNTYPED.dump_json((untagged(exact),), warnings=False)
        except (TypeError, RecursionError) as error:
            raise ValueError(f"{error}. Return plain data, or give the function a return annotation.") from None
        return f"{check(raw[1:-1].decode())}\n{json.dumps({'exact': exact})}"

    def load(self, text: str) -> Any:
        # A mock has no annotation, and the job under test needs what the real function would have given it.
        mock = self._mock
        if mock is not None and mock.side_effect is None and self._dump_untyped(mock.return_value) == text:
            return mock.return_value
        return self._read(text)

    def _read(self, text: str) -> Any:
        plain, _, rest = text.partition("\n")
        hints = json.loads(rest) if rest else {}
        if self._adapter is UNTYPED and "exact" in hints:
            return untagged(hints["exact"])
        return with_zones(read(self._adapter.validate_json, f"[{plain}]", None)[0][0], hints.get("zones"))

    def _as_declared(self, result: object) -> object:
        return self._adapter.validate_python((result,), by_name=True, by_alias=False)[0]


def load_untyped(text: str) -> Any:
    return ResultCodec(lambda: None).load(text)


def _is_mock(value: object) -> bool:
    """Without importing unittest, or asking a proxy that has every attribute. `autospec` makes real functions."""
    return "assert_called" in vars(value) if inspect.isfunction(value) else hasattr(type(value), "assert_called")
