"""Durable timers as a language model's tools: `AgentJob`, or the parts for a loop of your own."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from elements_cron.agents.descriptions import TIMER_INSTRUCTIONS, TIMER_TOOLS
from elements_cron.agents.tools import call_timer_tool

__all__ = ["TIMER_INSTRUCTIONS", "TIMER_TOOLS", "AgentJob", "Durable", "PendingCall", "call_timer_tool"]

if TYPE_CHECKING:
    from elements_cron.agents.approvals import PendingCall
    from elements_cron.agents.durable import Durable
    from elements_cron.agents.job import AgentJob
else:
    # A loop of one's own needs no pydantic-ai.
    _ON_FIRST_USE = {"AgentJob": "job", "Durable": "durable", "PendingCall": "approvals"}

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if not find_spec("pydantic_ai"):
            raise ImportError(f'{name} needs pydantic-ai. Install it with `pip install "elements_cron[agents]"`.')
        return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
