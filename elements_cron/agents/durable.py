"""`Durable`: pydantic-ai's interface for durable engines, with each request and each tool call a step of the job."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from pydantic_ai import AbstractToolset, AgentRunResult, FunctionToolset, RunContext, WrapperToolset
from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.capabilities import AbstractCapability, ModelFallback, WrapRunHandler
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BaseDurabilityCapability,
    DurabilityEngineSpec,
    DurableOperationId,
    JournalCallableOperationBackend,
    ModelRequestId,
    RoleBasedOperationConfig,
    ToolsetCallToolId,
    conversation_id_from_run_id,
    record_durable_unit,
    replay_scope,
)
from pydantic_ai.messages import UserPromptPart
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import PydanticSerializationError, to_json

from elements_cron.agents.failures import FINAL_ERRORS, keeping_keys_out
from elements_cron.jobs.errors import JobFailed, Mismatch
from elements_cron.jobs.running.journal import IN_RUN, Journal
from elements_cron.jobs.running.steps import keyed_step
from elements_cron.jobs.serializing.digests import digest_of
from elements_cron.jobs.serializing.results import Dumped
from elements_cron.jobs.steps.options import step
from elements_cron.runtime.containment.tasks import current_task

LARGEST_RESULT = 4_000_000

Body = Callable[[], Awaitable[object]]

_RUN: ContextVar[str] = ContextVar("elements_cron agent run", default="")
_TOOLSET: ContextVar[AbstractToolset[Any]] = ContextVar("elements_cron toolset")
_begun: WeakKeyDictionary[Journal, Counter[str]] = WeakKeyDictionary()


class _Unstorable(Exception):
    pass


class Durable(BaseDurabilityCapability[Any]):
    """Give it to an agent as a capability. Outside a job's `run`, and inside a step, it does nothing."""

    engine_spec: ClassVar[DurabilityEngineSpec] = DurabilityEngineSpec(
        engine_name="elements_cron",
        durable_unit_noun="step",
        durable_container_noun="job",
        codec=JSON_CODEC,
        serialization_failure=lambda error: _Unstorable(f"it is not JSON ({type(error).__name__})"),
        nondeterminism_error_types=(Mismatch,),
    )

    @property
    def in_durable_context(self) -> bool:
        journal, task = IN_RUN.get(), current_task()
        return bool(journal and task and task.get_loop() is journal.claim.execution.runtime.loop)

    def for_agent(self, agent: AbstractAgent[Any, Any]) -> AbstractCapability[Any]:
        return super().for_agent(_WithOneToolset(agent))

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        through_steps = super().get_wrapper_toolset(_ANY_TOOL) if self.in_durable_context else None
        return through_steps and _DurableTools(toolset, through_steps)

    def get_durable_operation_backend(self) -> "_Steps":
        return _Steps(self)

    def get_default_run_id(self) -> str | None:
        if not (self.in_durable_context and (journal := IN_RUN.get())):
            return None
        return f"job {journal.claim.job.id}, turn {journal.claim.job.turn}, {_numbered('run')}"

    def get_default_conversation_id(self, run_id: str) -> str | None:
        return conversation_id_from_run_id(run_id) if self.in_durable_context else None

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if not self.in_durable_context:
            return await handler()
        token = _RUN.set(self.key_of(ctx))
        try:
            with replay_scope():
                return await super().wrap_run(ctx, handler=handler)
        finally:
            _RUN.reset(token)

    def key_of(self, ctx: RunContext[Any]) -> str:
        """A run's saved results go only to a run of the same agent, with the same words and plain `deps`."""
        said = [part.content for message in ctx.messages for part in message.parts if isinstance(part, UserPromptPart)]
        is_the_job = hasattr(ctx.deps, "__job_options__")
        return _numbered(digest_of((self.name, ctx.prompt, said, None if is_the_job else ctx.deps)))

    async def request(self, body: Body) -> object:
        """Called inside the step that makes a request to the model, for a subclass to add to."""
        return await body()

    async def unit(self, operation: DurableOperationId, name: str, body: Body, inputs: tuple[object, ...]) -> object:
        context = next((each for each in inputs if isinstance(each, RunContext)), None)
        has_run, falls_back = False, isinstance(operation, ModelRequestId) and _has_fallback(context, inputs)

        async def run() -> Any:
            nonlocal has_run
            has_run = True
            return Dumped(await keeping_keys_out(_as_json(operation, body, self.request), waits=not falls_back))

        if isinstance(operation, ModelRequestId):
            name = "ask_model"
        elif isinstance(operation, ToolsetCallToolId):
            name = f"call_tool {inputs[0]}"
        once_more = step(name=name[:200], give_up_on=Exception if falls_back else FINAL_ERRORS)(run)
        result = await keyed_step(f"{_RUN.get()} {(context and context.tool_call_id) or ''}", once_more)
        record_durable_unit(executed=has_run)
        return result


def _numbered(key: str) -> str:
    """Adds a count to the key, so that equal runs of an agent are told apart by the order in which they begin."""
    journal = IN_RUN.get()
    assert journal
    counts = _begun.setdefault(journal, Counter())
    counts[key] += 1
    return f"{key} {counts[key]}"


def _has_fallback(context: RunContext[Any] | None, inputs: tuple[object, ...]) -> bool:
    """`ModelFallback` must hear of an error at once, unless this is the last model that it would try."""
    capabilities: list[AbstractCapability[Any]] = []
    if context and context.root_capability:
        context.root_capability.apply(capabilities.append)
    attempt = next((each for each in inputs if type(each) is int), 1)
    return attempt <= sum(len(each.models) for each in capabilities if isinstance(each, ModelFallback))


async def _as_json(operation: DurableOperationId, body: Body, request: Callable[[Body], Awaitable[object]]) -> str:
    try:
        return _storable(await (request(body) if isinstance(operation, ModelRequestId) else body()))
    except _Unstorable as error:
        if not isinstance(operation, ToolsetCallToolId):
            raise JobFailed(f"A reply of the model, or a result of a capability, can't be saved: {error}.") from None
        # The tool's work is done, so neither a retry nor a failed turn would be right.
        told = f"The tool ran, but its result can't be shown: {error}. Don't call it again for the same work."
        return json.dumps({"kind": "tool_return", "result": told})


def _storable(payload: object) -> str:
    try:
        text = to_json(payload)
    except PydanticSerializationError:
        raise _Unstorable("it is not JSON") from None
    if len(text) > LARGEST_RESULT:
        raise _Unstorable(f"it takes {len(text):,} bytes as JSON, and the limit is {LARGEST_RESULT:,}")
    return text.decode()


class _Steps(JournalCallableOperationBackend[None]):
    def __init__(self, durable: Durable) -> None:
        config = RoleBasedOperationConfig[Any](model={}, event={}, capability={}, tool={})
        super().__init__(agent_name=durable.name, config=config)
        self._durable = durable

    async def execute(
        self, *, operation_id: DurableOperationId, name: str, body: Body, cache_key: tuple[object, ...], config: None
    ) -> object:
        return await self._durable.unit(operation_id, name, body, cache_key)


class _AnyTool(FunctionToolset[Any]):
    """The one toolset that pydantic-ai makes durable for us. It hands each call on to the run's real toolset.

    Left to itself, pydantic-ai would refuse a toolset with no id, and save no call of a custom or an overridden one.
    """

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        return await _TOOLSET.get().call_tool(name, tool_args, ctx, tool)


_ANY_TOOL = _AnyTool(id="tools")


class _WithOneToolset(WrapperAgent[Any, Any]):
    @property
    def toolsets(self) -> Sequence[AbstractToolset[Any]]:
        return [_ANY_TOOL]

    @property
    def name(self) -> str:
        return self.wrapped.name or "agent"

    @name.setter
    def name(self, value: str | None) -> None:
        self.wrapped.name = value

    @property
    def model(self) -> Any:
        return self.wrapped.model or "set for each run"


@dataclass
class _DurableTools(WrapperToolset[Any]):
    through_steps: AbstractToolset[Any]

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if tool.tool_def.durable is False:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        token = _TOOLSET.set(self.wrapped)
        try:
            return await self.through_steps.call_tool(name, tool_args, ctx, tool)
        finally:
            _TOOLSET.reset(token)
