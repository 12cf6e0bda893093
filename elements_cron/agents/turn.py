"""One turn of a conversation: a run of the agent, from a message or a wake-up to an answer."""

import inspect

from pydantic_ai import UsageLimits, capture_run_messages
from pydantic_ai.capabilities import ReinjectSystemPrompt
from pydantic_ai.exceptions import AgentRunError, FallbackExceptionGroup, UserError
from pydantic_ai.messages import repair_messages

from elements_cron import Signal, Wake
from elements_cron.agents.conversation import Conversation
from elements_cron.agents.descriptions import TIMER_INSTRUCTIONS
from elements_cron.agents.engine import TurnEngine
from elements_cron.agents.failures import as_failure, is_about_the_messages, is_overflow, most_telling
from elements_cron.agents.hooks import NewFields, TurnHooks
from elements_cron.agents.messages import take_fields, text_of
from elements_cron.agents.record import Record, recalled_window
from elements_cron.agents.timer_toolset import TimerToolset
from elements_cron.agents.tools import in_words
from elements_cron.jobs.running.journal import branches_may_wait

_INSTRUCTIONS = f"{TIMER_INSTRUCTIONS}\nThe user sees only your answer: the reply in which you call no tool."
_AGENT_ERRORS = (AgentRunError, FallbackExceptionGroup, UserError)


async def answer(job: Conversation, cause: Signal | Wake) -> str:
    if isinstance(cause, Signal):
        await take_fields(job, cause)
        prompt, speaker, began = text_of(cause), "user", cause.sent_at
    else:
        prompt, speaker, began = _wake_up(cause), "timer", cause.scheduled_at
    window = await recalled_window(job.__agent_options__.history_turns)
    hooks = TurnHooks(job, Record(window, prompt, speaker, f"(It is {in_words(began)}.)"))
    with branches_may_wait():
        while True:
            try:
                return await _run(job, hooks)
            except NewFields:
                continue
            except _AGENT_ERRORS as raised:
                error = most_telling(raised)
                if not (is_about_the_messages(error) and hooks.record.narrow(is_too_long=is_overflow(error))):
                    raise as_failure(error) from None


async def _run(job: Conversation, hooks: TurnHooks) -> str:
    """One run of the agent.

    After a run that was given up for a shorter history or new `deps`, it goes on from there.
    """
    options, record = job.__agent_options__, hooks.record
    assert options.agent
    with capture_run_messages() as messages:
        try:
            deps = job.deps()
            result = await options.agent.run(
                record.prompt if record.is_empty else None,
                # The repair gives a result to each call that a failed turn left without one.
                message_history=repair_messages(record.history()),
                conversation_id=f"job {job.context.id}",
                deps=await deps if inspect.isawaitable(deps) else deps,
                instructions=_INSTRUCTIONS,
                toolsets=[TimerToolset(job, options.shortest_interval, hooks.messages.append)],
                # Otherwise an agent's `system_prompt` is sent only when there is no history.
                capabilities=[ReinjectSystemPrompt(), hooks, TurnEngine(job)],
                usage_limits=UsageLimits(request_limit=None),
                infer_name=False,
            )
        except Exception:
            await record.keep_rest(messages)
            raise
    return result.output


def _wake_up(wake: Wake) -> str:
    return (
        f"Your timer {wake.name!r} has fired, for {in_words(wake.scheduled_at)}. "
        f"Reason: {wake.reason or 'none given'}\n"
        "Do that work now, and answer with its result. Don't report that the timer is active, or set it again."
    )
