"""Which earlier turns the model is sent. They are cut seldom, so that each request begins with the one before."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from pydantic_ai.messages import ModelMessage, ModelResponse

from elements_cron.agents.history import is_ours, messages_in, plain, without_blanks
from elements_cron.store.jobs.records import Memory


class Past(NamedTuple):
    """An earlier turn."""

    messages: list[ModelMessage]
    has_user: bool

    @property
    def is_answered(self) -> bool:
        return isinstance(last := self.messages[-1], ModelResponse) and not last.tool_calls


@dataclass(frozen=True, slots=True)
class Window:
    """Turns up to `plain_through` go as text alone, because a provider has rejected something in them."""

    turns: dict[int, Past]
    plain_through: int = 0

    @classmethod
    def of(cls, memories: Iterable[Memory], plain_through: int) -> Self:
        by_turn: dict[int, list[Any]] = {}
        for memory in memories:
            if is_ours(memory.data):
                by_turn.setdefault(memory.turn, []).append(memory.data)
        turns = {
            number: Past(messages_in(turn), any(line["role"] == "user" for each in turn for line in each["said"]))
            for number, turn in by_turn.items()
        }
        return cls(turns, plain_through)

    def as_stored(self) -> dict[str, object]:
        return {"turns": list(self.turns), "plain_through": self.plain_through}

    def messages(self) -> list[ModelMessage]:
        whole = (plain(past.messages) if n <= self.plain_through else past.messages for n, past in self.turns.items())
        return [message for turn in whole for message in without_blanks(turn)]

    def within(self, most: int) -> Self:
        """Drops the oldest turns once there are more than `most`, down to half of that.

        Turns that a timer began are counted apart, so that they never push the user's words out.
        """
        window = self
        for has_user in (True, False):
            if len(numbers := window._numbers(has_user)) > most:
                window = window._without(numbers[: len(numbers) - (most + 1) // 2])
        return window

    def narrower(self, present: int, *, try_plain: bool) -> Self | None:
        """The next thing to try after a rejection, the least loss first. None when nothing is left."""
        if self.plain_through < present and try_plain:
            return replace(self, plain_through=present)
        unanswered = [number for number, past in self.turns.items() if not past.is_answered]
        older = self._numbers(has_user=False) or self._numbers(has_user=True)
        going = unanswered or older[: (len(older) + 1) // 2]
        return self._without(going) if going else None

    def _numbers(self, has_user: bool) -> list[int]:
        return [number for number, past in self.turns.items() if past.has_user == has_user]

    def _without(self, numbers: list[int]) -> Self:
        return replace(self, turns={number: past for number, past in self.turns.items() if number not in numbers})


def last_stored(memories: list[Memory]) -> tuple[list[int], int] | None:
    """The turns of the latest window among these memories and those after it, and its `plain_through`."""
    for memory in reversed(memories):
        if is_ours(memory.data) and (window := memory.data.get("window")):
            since = {each.turn for each in memories if each.turn >= memory.turn}
            return sorted({*window["turns"], *since}), window["plain_through"]
    return None
