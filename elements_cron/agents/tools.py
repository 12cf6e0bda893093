"""Carrying out a model's timer calls, and saying back what they did."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from elements_cron import Job, JobFailed, Signal, TimerRecord
from elements_cron.agents.arguments import check_interval, check_schedule, read_arguments
from elements_cron.agents.dates import with_dates
from elements_cron.jobs.serializing.digests import digest_of
from elements_cron.schedule import describe_duration, parse_duration

SHORTEST_INTERVAL = timedelta(seconds=10)
REFUSED = "Error: nothing was done."


class ToolResult(NamedTuple):
    """`interruption` is the signal that ended a wait early."""

    text: str
    interruption: Signal | None = None


async def call_timer_tool(
    job: Job,
    name: str,
    arguments: object,
    *,
    shortest_interval: float | timedelta | str = SHORTEST_INTERVAL,
    signal: str | None = None,
) -> str:
    """Carries out one call of `TIMER_TOOLS` and returns the text for the model, which for a bad call is the repair.

    Call it from `run`, not inside a step. `arguments` is a dict or JSON text. A signal named `signal` ends a wait.
    """
    text, interruption = await carry_out(job, name, arguments, parse_duration(shortest_interval), signal)
    return f"{text}\nThe message: {to_json(interruption.data).decode()}" if interruption else text


async def carry_out(job: Job, tool: str, given: object, shortest: timedelta, signal: str | None) -> ToolResult:
    try:
        arguments = read_arguments(tool, given)
    except ValueError as error:
        return ToolResult(f"{REFUSED} {error}")
    if tool == "wait":
        return await _wait(job, arguments, signal)
    return ToolResult(await job.step(timer_tool, job, tool, arguments, shortest))


def in_words(instant: datetime) -> str:
    return f"{instant:%A %Y-%m-%d %H:%M:%S} {instant.tzinfo}"


async def _wait(job: Job, arguments: dict[str, Any], signal: str | None) -> ToolResult:
    length, affinity = arguments["seconds"], arguments.get("preserveWorkerAffinity", False)
    end = await job.step(end_of_wait, job, length)
    wait = partial(job.wait, until=end, reason=arguments.get("reason"), preserve_worker_affinity=affinity)
    if interruption := await (wait(signal=signal) if signal else wait()):
        return ToolResult(
            f"A message came, and ended your wait of {describe_duration(length)} early. The wait would have lasted "
            f"until {in_words(end)}, and will not wake you now. If you still need it, wait again or set a timer.",
            interruption,
        )
    return ToolResult(f"Waited {describe_duration(length)}, until {in_words(end)}. Go on with the work.")


async def end_of_wait(job: Job, length: timedelta) -> datetime:
    return job.context.now + length


async def timer_tool(job: Job, tool: str, arguments: dict[str, Any], shortest: timedelta) -> str:
    timers = await job.context.timers()
    try:
        if tool == "list_timers":
            return _listing(timers)
        if tool == "cancel_cron":
            return await _cancel(job, arguments.get("name"), timers)
        if "when" in arguments:
            arguments = arguments | {"when": with_dates(arguments["when"], arguments["tz"], job.context.now)}
        arguments = {"name": f"{tool}-{digest_of(sorted(arguments.items()))[:6]}"} | arguments
        return await _set(job, tool, arguments, shortest, _named(arguments["name"], timers))
    except (ValueError, JobFailed) as error:
        return f"{REFUSED} {error}"


async def _set(job: Job, tool: str, arguments: dict[str, Any], shortest: timedelta, old: TimerRecord | None) -> str:
    name = old.name if old else arguments["name"]
    arguments = arguments | {"name": name}
    if not old:  # A timer that has run out is not listed, and setting it again unchanged would not restart it.
        await job.cancel_cron(name)
    if tool == "cron":
        check_interval(arguments["interval_seconds"], shortest)
        await job.cron(**arguments)
    else:
        check_schedule(arguments, shortest, job.context.now)
        await job.cron_at(**arguments)
    [new] = [timer for timer in await job.context.timers() if timer.name == name]
    if new == old:
        return f"That timer was set already, and is unchanged. {_described(new)}"
    lines = [f"Timer set. {_described(new)}"]
    if old:
        lines += ["It replaced the one below. To have both, set that one again under another name.", _described(old)]
    return "\n".join(lines)


async def _cancel(job: Job, name: str | None, timers: list[TimerRecord]) -> str:
    only = timers[0] if len(timers) == 1 else None
    if not (timer := _named(name, timers) if name else only):
        cause = f"No timer is called {name!r}." if name else "No name was given."
        raise ValueError(f"{cause} {_listing(timers)}")
    await job.cancel_cron(timer.name)
    return f"Cancelled the timer {timer.name!r}, which was set for {timer.description}."


def _named(name: str, timers: list[TimerRecord]) -> TimerRecord | None:
    return next((timer for timer in timers if (timer.name or "").casefold() == name.casefold()), None)


def _listing(timers: list[TimerRecord]) -> str:
    return "\n".join(["Your timers:", *map(_described, timers)]) if timers else "You have no timers."


def _described(timer: TimerRecord) -> str:
    if timer.max_fires is None:
        how_often = "until it is cancelled"
    else:
        left = timer.max_fires - timer.fires
        how_often = "once only" if left == 1 else f"{left} more times"
    return (
        f"{timer.name!r}: {timer.description}, {how_often}. Next wake-up: {in_words(timer.next_at)}. "
        f"Reason: {timer.reason or 'none given'}"
    )
