"""The class keywords of an `AgentJob`."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic_ai.agent import AbstractAgent

from elements_cron.agents.tools import SHORTEST_INTERVAL
from elements_cron.jobs.declaring.typed import JobKeywords
from elements_cron.runtime.options import read_duration
from elements_cron.settings import Duration


class AgentKeywords(JobKeywords, total=False):
    agent: AbstractAgent[Any, str]
    shortest_interval: Duration
    max_requests: int
    history_turns: int
    approval_timeout: Duration
    stream: bool
    daily_requests: int | None
    daily_tokens: int | None


@dataclass(frozen=True, slots=True)
class AgentOptions:
    """A subclass inherits them."""

    agent: AbstractAgent[Any, str] | None = None
    shortest_interval: timedelta = SHORTEST_INTERVAL
    max_requests: int = 50
    history_turns: int = 50
    approval_timeout: timedelta = timedelta(days=7)
    stream: bool = False
    daily_requests: int | None = 3000
    daily_tokens: int | None = None


def read_option(class_name: str, option: str, value: Any) -> Any:
    what = f"The {option} of job {class_name}"
    if option in ("shortest_interval", "approval_timeout"):
        return read_duration(what, value)
    if option == "stream":
        if not isinstance(value, bool):
            raise TypeError(f"{what} is {value!r:.80}. Write stream=True, or leave it out.")
        return value
    if option in ("daily_requests", "daily_tokens"):
        if value is not None and (type(value) is not int or not 1 <= value < 2**31):
            raise ValueError(f"{what} is {value!r:.80}. Give a whole number from 1 to 2 billion, or None for no limit.")
        return value
    if option == "agent":
        if not isinstance(value, AbstractAgent):
            raise TypeError(f'{what} is a {type(value).__name__}. Give a pydantic_ai.Agent, as in Agent("openai:...").')
        if value.output_type is not str:
            raise TypeError(f"{what} has an output_type, but a conversation's answers are text. Use a tool for data.")
        return value
    least = 1 if option == "max_requests" else 0
    if type(value) is not int or not least <= value <= 1000:
        raise ValueError(f"{what} is {value!r}. Give a whole number from {least} to 1,000.")
    return value
