"""What a turn knows of an `AgentJob`: its options, and the methods that a subclass overrides."""

from typing import ClassVar

from pydantic_ai.usage import RequestUsage

from elements_cron import Job
from elements_cron.agents.approvals import PendingCall
from elements_cron.agents.options import AgentOptions


class Conversation(Job, abstract=True):
    __agent_options__: ClassVar[AgentOptions] = AgentOptions()

    async def on_reply(self, text: str) -> None:
        """Override it to deliver each turn's answer. It runs as a step."""

    async def on_approval(self, call: PendingCall) -> None:
        """Override it to ask somebody to `approve` or `deny` the call. It runs as a step."""

    async def on_usage(self, usage: RequestUsage) -> None:
        """Override it to account for each request to the model. It runs as a step."""

    def deps(self) -> object:
        """What the agent's tools get as `ctx.deps`. An override may be async."""
        return self
